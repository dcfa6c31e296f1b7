"""The layers of the SSD detectors, which come from a fork of Caffe."""

import math

from minicaffe.caffe.compile.layer import LayerBuilder, LayerError, layer_type
from minicaffe.errors import quote, warn
from minicaffe.proto.caffe_pb2 import FillerParameter, PriorBoxParameter


@layer_type("Permute")
def permute(layer: LayerBuilder) -> None:
    """Put the axes in another order."""
    order = list(layer.proto.permute_param.order)
    order += [axis for axis in range(len(layer.bottom_shapes[0])) if axis not in order]
    layer.emit("Transpose", layer.bottoms, layer.tops, axes=order)


@layer_type("Normalize")
def normalize(layer: LayerBuilder) -> None:
    """Divide by the root of the sum of squares, and multiply by a learned factor."""
    settings, [x], [shape] = layer.proto.norm_param, layer.bottoms, layer.bottom_shapes
    axes = range(layer.axis(1), len(shape) if settings.across_spatial else 2)
    ones = FillerParameter(value=1)
    filler = settings.scale_filler if settings.HasField("scale_filler") else ones
    scale = layer.parameter([] if settings.channel_shared else [shape[1]], filler)
    sums = layer.compute("ReduceSum", layer.compute("Mul", x, x), axes=axes)
    unit = layer.compute("Mul", x, layer.compute("Power", sums, shift=settings.eps, power=-0.5))
    layer.emit("Mul", [unit, scale], layer.tops, broadcast=True, axis=1)


@layer_type("PriorBox", bottoms=2, differentiable=False)
def prior_box(layer: LayerBuilder) -> None:
    """The fixed boxes around each position of the first bottom. The second is the image."""
    settings = layer.proto.prior_box_param
    if min([*settings.min_size, *settings.aspect_ratio, len(settings.min_size)]) <= 0:
        raise LayerError("It needs a min_size, and each size and aspect_ratio must be above 0.")
    if len(settings.max_size) not in (0, len(settings.min_size)):
        raise LayerError("It needs one max_size for each min_size, or none.")
    ratios = [1.0]
    for ratio in settings.aspect_ratio:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if settings.flip else [ratio]
    sizes: list[float] = []
    for index, side in enumerate(settings.min_size):
        sizes += [side, side]
        if settings.max_size:
            sizes += [math.sqrt(side * max(settings.max_size[index], 0))] * 2
        sizes += [side * ratio**power for ratio in ratios[1:] for power in (0.5, -0.5)]
    variances = list(settings.variance) or [0.1]
    layer.emit(
        "PriorBox",
        layer.bottoms,
        layer.tops,
        sizes=sizes,
        variances=variances * 4 if len(variances) == 1 else variances,
        image=[settings.img_w or settings.img_size, settings.img_h or settings.img_size],
        steps=[settings.step_w or settings.step, settings.step_h or settings.step],
        offset=settings.offset,
        clip=settings.clip,
    )


@layer_type("DetectionOutput", bottoms=(3, 4), differentiable=False)
def detection_output(layer: LayerBuilder) -> None:
    """The objects found, from offsets, scores and prior boxes. A fourth bottom is not used."""
    settings = layer.proto.detection_output_param
    if settings.visualize or settings.save_output_param.output_directory:
        warn(f"Layer {quote(layer.name)} neither shows nor saves its detections: read its top.")
    has_threshold = settings.HasField("confidence_threshold")
    layer.emit(
        "DetectionOutput",
        layer.bottoms[:3],
        layer.tops,
        num_classes=settings.num_classes,
        background=settings.background_label_id,
        share_location=settings.share_location,
        code=PriorBoxParameter.CodeType.Name(settings.code_type),
        use_variances=not settings.variance_encoded_in_target,
        min_score=settings.confidence_threshold if has_threshold else None,
        top_k=settings.nms_param.top_k if settings.nms_param.HasField("top_k") else None,
        max_overlap=settings.nms_param.nms_threshold,
        eta=settings.nms_param.eta,
        keep_top_k=settings.keep_top_k,
        clip=settings.clip,
    )

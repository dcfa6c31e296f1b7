"""LRN, LayerNorm and the two batch normalisations on a GPU."""

from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.op import implements
from minicaffe.operators.shapes import around, as_matrix

NO_COUNT = (
    "A BatchNorm, which ran earlier on the GPU, has variances but a count of 0. If they are not "
    "sums, set the count (the layer's third blob) to 1. A run on the CPU names the layer."
)


class Normalization(CUDAOperator):
    """An operator whose first input is viewed as (outer, channels, inner)."""

    file = "normalization.cu"

    def reshape(self) -> None:
        self.outer, self.channels, self.inner = around(self.input(0).shape, 1)
        self.layout = (self.input(0).size, self.channels, self.inner)


@implements("LRN", "CUDA")
class LRN(Normalization):
    def setup(self) -> None:
        self.size = self.args.get_int("size")
        self.alpha, self.beta, self.bias = map(self.args.get_float, ("alpha", "beta", "bias"))

    def scale(self, x: DeviceArray) -> DeviceArray:
        scale = self.output(1) if len(self.output_blobs) > 1 else self.scratch_like("scale", x)
        self.kernel("lrn_scale")(*self.layout, self.size, self.alpha, self.bias, x, scale)
        return scale

    def run(self) -> None:
        x = self.input(0)
        self.kernel("lrn")(x.size, self.beta, x, self.scale(x), self.output(0))


@implements("LRNGradient", "CUDA")
class LRNGradient(LRN):
    def run(self) -> None:
        x, y, dy = self.inputs()
        numbers = (*self.layout, self.size, self.alpha, self.beta)
        self.kernel("lrn_gradient")(*numbers, x, y, dy, self.scale(x), self.output(0))


class BatchNormalization(Normalization):
    """The steps from which both batch normalisations, and their gradients, are put together."""

    def setup(self) -> None:
        self.training = not self.args.get_bool("is_test")
        self.momentum, self.epsilon = map(self.args.get_float, ("momentum", "epsilon"))

    def per_channel(self, name: str) -> DeviceArray:
        return self.scratch(name, (self.channels,), self.input(0).dtype)

    def batch_statistics(self, x: DeviceArray, mean: DeviceArray) -> tuple[DeviceArray, float]:
        """Write each channel's mean. Return its variance, and the factor that would unbias it."""
        variance, count = self.per_channel("variance"), self.outer * self.inner
        launch = self.kernel("batch_statistics").one_block_each
        launch(self.channels, self.outer, self.inner, x, mean, variance)
        return variance, count / max(count - 1, 1)

    def normalize_stored(self, x: DeviceArray, *arrays: DeviceArray | None) -> None:
        """Write the first output. The arrays are the mean, variance, count, scale and bias."""
        # All the layers share one alarm, since the next fetch must copy each to the host.
        alarm = arrays[2] and x.device.alarm(NO_COUNT)
        launch = self.kernel("normalize_stored")
        launch(*self.layout, self.epsilon, x, *arrays, self.output(0), alarm)

    def inv_std(self, variance: DeviceArray) -> DeviceArray:
        """Return 1 / √(variance + epsilon). Training saves it, as its last output."""
        inv_std = self.output(4) if self.training else self.per_channel("inv_std")
        self.kernel("inverse_deviation")(self.channels, self.epsilon, variance, inv_std)
        return inv_std

    def normalize(self, x: DeviceArray, y: DeviceArray, *arrays: DeviceArray | None) -> None:
        """Write y. The arrays are the mean, inv_std, scale and bias."""
        self.kernel("normalize")(*self.layout, x, *arrays, y)

    def channel_sums(
        self, normalized: DeviceArray, dy: DeviceArray, shift: DeviceArray, stretch: DeviceArray
    ) -> None:
        """Write each channel's sum of dy, and of dy·normalized."""
        product = self.scratch_like("product", dy)
        self.math.mul(dy.size, dy, normalized, product)
        self.math.sum_channels(self.outer, self.channels, self.inner, dy, shift)
        self.math.sum_channels(self.outer, self.channels, self.inner, product, stretch)


@implements("SpatialBN", "CUDA")
class SpatialBN(BatchNormalization):
    def run(self) -> None:
        x, scale, bias, mean, variance = self.inputs()
        if not self.training:
            self.normalize_stored(x, mean, variance, None, scale, bias)
            return
        batch_mean, weight = self.output(3), 1 - self.momentum
        batch_variance, unbias = self.batch_statistics(x, batch_mean)
        self.math.axpby(self.channels, weight, batch_mean, self.momentum, mean)
        self.math.axpby(self.channels, weight * unbias, batch_variance, self.momentum, variance)
        self.normalize(x, self.output(0), batch_mean, self.inv_std(batch_variance), scale, bias)


@implements("SpatialBNGradient", "CUDA")
class SpatialBNGradient(BatchNormalization):
    def run(self) -> None:
        x, scale, dy, mean, spread = self.inputs()
        dx, dscale, dbias = self.outputs()
        inv_std = spread if self.training else self.inv_std(spread)
        self.normalize(x, dx, mean, inv_std, None, None)  # for now, dx holds the normalised x
        self.channel_sums(dx, dy, dbias, dscale)
        if self.training:
            self.kernel("through_statistics")(*self.layout, dx, dy, dbias, dscale, dx)
        self.normalize(dx if self.training else dy, dx, None, inv_std, scale, None)


@implements("BatchNorm", "CUDA")
class BatchNorm(BatchNormalization):
    def run(self) -> None:
        x, mean_sum, variance_sum, count = self.inputs()
        if not self.training:
            self.normalize_stored(x, mean_sum, variance_sum, count, None, None)
            return
        mean = self.per_channel("mean")
        variance, unbias = self.batch_statistics(x, mean)
        self.math.axpby(self.channels, 1, mean, self.momentum, mean_sum)
        self.math.axpby(self.channels, unbias, variance, self.momentum, variance_sum)
        self.math.scal(1, self.momentum, count)
        self.math.add_scalar(1, 1, count)
        self.normalize(x, self.output(0), mean, self.inv_std(variance), None, None)


@implements("BatchNormGradient", "CUDA")
class BatchNormGradient(BatchNormalization):
    def run(self) -> None:
        if not self.training:
            dy, variance_sum, count = self.inputs()
            self.normalize_stored(dy, None, variance_sum, count, None, None)
            return
        (dy, y, inv_std), dx = self.inputs(), self.output(0)
        shift, stretch = self.per_channel("shift"), self.per_channel("stretch")
        self.channel_sums(y, dy, shift, stretch)
        self.kernel("through_statistics")(*self.layout, y, dy, shift, stretch, dx)
        self.normalize(dx, dx, None, inv_std, None, None)


@implements("LayerNorm", "CUDA")
class LayerNorm(CUDAOperator):
    file = "normalization.cu"

    def run(self) -> None:
        x, gamma, beta = [*self.inputs(), None, None][:3]
        rows, length = as_matrix(self.input(0).shape, self.args.get_int("axis"))
        epsilon = self.args.get_float("epsilon")
        self.kernel("layer_norm")(rows, length, epsilon, x, gamma, beta, *self.outputs())


@implements("LayerNormGradient", "CUDA")
class LayerNormGradient(LayerNorm):
    def run(self) -> None:
        (dy, _, mean, std, x, *gamma), (dx, *learned) = self.inputs(), self.outputs()
        rows, length = as_matrix(x.shape, self.args.get_int("axis"))
        arrays = (dy, mean, std, x)
        self.kernel("layer_norm_gradient")(rows, length, *arrays, gamma[0] if gamma else None, dx)
        if learned:
            self.kernel("layer_norm_affine_gradient")(length, rows, *arrays, *learned)

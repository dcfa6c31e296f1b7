"""Running an exported model in onnxruntime and in OpenCV 5."""

import importlib

import numpy as np


def in_onnxruntime(model, *batches):
    """Return the outputs for the inputs of one batch, or a list of them for several."""
    importlib.import_module("onnx").checker.check_model(data := model.SerializeToString())
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(data, options)
    return _each(model, batches, lambda fed, names: session.run(names, fed))


def in_opencv(model, *batches):
    cv2 = importlib.import_module("cv2")
    assert int(cv2.__version__.split(".")[0]) >= 5
    net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))

    def run(fed, names):
        for name, array in fed.items():
            net.setInput(array, name)
        return map(np.array, net.forward(names))

    return _each(model, batches, run)


def _each(model, batches, run):
    names = [output.name for output in model.graph.output]
    fed = [{one.name: batch[one.name] for one in model.graph.input} for batch in batches]
    found = [dict(zip(names, run(inputs, names), strict=True)) for inputs in fed]
    return found if len(found) > 1 else found[0]


RUNTIMES = [in_onnxruntime, in_opencv]


def sizes(end):
    """An input's or an output's declared shape: numbers, names, and None for what is unknown."""
    return [dim.dim_param or dim.dim_value or None for dim in end.type.tensor_type.shape.dim]

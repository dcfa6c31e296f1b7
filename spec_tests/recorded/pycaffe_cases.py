"""Programs that use Python layers, NetSpec and Classifier.

`record_pycaffe.py` runs them on real Caffe (Python 3.6), and the tests run them on minicaffe.
"""

import json
import types

import numpy as np

MODULE = "recorded_python_layers"


def python_layers(caffe):
    """Return a module of layers that are written the way public ones are."""

    class Source(caffe.Layer):
        """No bottoms, a batch size that changes, and attributes named like `caffe.Layer`'s own."""

        def __init__(self, param):
            super().__init__(param)
            self.step = 0

        def setup(self, bottom, top):
            self.name, self.training = "mine", self.phase == caffe.TRAIN
            self.shape, self.tops, self.bottom_shapes = json.loads(self.param_str)["shape"], 2, None
            self.rng = np.random.RandomState(5 + self.training)

        def reshape(self, bottom, top):
            top[0].reshape(2 + self.step % 3, *self.shape)
            top[1].reshape(top[0].num, 2)

        def forward(self, bottom, top):
            self.step += 1
            for blob in (top[0], top[1]):
                blob.data[...] = self.rng.normal(size=blob.data.shape)

    class Gain(caffe.Layer):
        """One parameter that is learned, and one that `forward` counts in."""

        def setup(self, bottom, top):
            self.blobs.add_blob(bottom[0].channels)
            self.blobs[0].data[...] = np.linspace(0.5, 1.5, bottom[0].channels)
            self.blobs.add_blob(1)

        def reshape(self, bottom, top):
            top[0].reshape(*bottom[0].shape)

        def forward(self, bottom, top):
            self.blobs[1].data[0] += 1
            top[0].data[...] = bottom[0].data * self.blobs[0].data

        def backward(self, top, propagate_down, bottom):
            self.blobs[0].diff[...] += (top[0].diff * bottom[0].data).sum(axis=0)
            bottom[0].diff[...] = top[0].diff * self.blobs[0].data

    class Halve(caffe.Layer):
        """Works in place, and so has nothing to reshape."""

        def setup(self, bottom, top):
            pass

        reshape = setup

        def forward(self, bottom, top):
            top[0].data[...] *= 0.5

        def backward(self, top, propagate_down, bottom):
            bottom[0].diff[...] *= 0.5

    class Keep(caffe.Layer):
        """Keeps some rows, so only `forward` can tell the shapes of its tops."""

        def setup(self, bottom, top):
            for blob in (top[0], top[1]):
                blob.reshape(1, 2)

        def reshape(self, bottom, top):
            pass

        def forward(self, bottom, top):
            self.rows = np.flatnonzero(bottom[1].data[:, 0] >= np.median(bottom[1].data[:, 0]))
            for source, blob in [(bottom[0], top[0]), (bottom[1], top[1])]:
                blob.reshape(len(self.rows), 2)
                blob.data[...] = source.data[self.rows]

        def backward(self, top, propagate_down, bottom):
            self.asked = list(propagate_down)
            bottom[0].diff[...] = 0
            bottom[0].diff[self.rows] = top[0].diff

    class Distance(caffe.Layer):
        def setup(self, bottom, top):
            pass

        def reshape(self, bottom, top):
            top[0].reshape(1)

        def forward(self, bottom, top):
            self.diff = bottom[0].data - bottom[1].data
            top[0].data[...] = np.sum(self.diff**2) / bottom[0].num / 2

        def backward(self, top, propagate_down, bottom):
            for blob, sign, wanted in zip([bottom[0], bottom[1]], [1, -1], propagate_down):
                if wanted:
                    blob.diff[...] = sign * top[0].diff[0] * self.diff / blob.num

    module = types.ModuleType(MODULE)
    vars(module).update({cls.__name__: cls for cls in [Source, Gain, Halve, Keep, Distance]})
    return module


def python_net(caffe):
    def python(name, *bottoms, **settings):
        return caffe.layers.Python(*bottoms, module=MODULE, layer=name, **settings)

    n = caffe.NetSpec()
    n.x, n.target = python("Source", param_str='{"shape": [3]}', ntop=2)
    n.h = caffe.layers.InnerProduct(n.x, num_output=2)
    n.gain = python("Gain", n.h, param=[{"lr_mult": 2}, {"lr_mult": 0}])
    n.half = python("Halve", n.gain, in_place=True)
    n.kept, n.wanted = python("Keep", n.half, n.target, ntop=2)
    n.bent = caffe.layers.TanH(n.kept)
    n.loss = python("Distance", n.bent, n.wanted, loss_weight=0.7)
    return n.to_proto()


def state(net, kinds):
    blobs = dict(net.blobs)
    blobs.update({f"{k}[{i}]": b for k, v in net.params.items() for i, b in enumerate(v)})
    return {f"{k}.{kind}": getattr(b, kind).copy() for k, b in blobs.items() for kind in kinds}


def run_python_net(caffe, folder, phase):
    (folder / "python.prototxt").write_text(str(python_net(caffe)))
    net = caffe.Net(str(folder / "python.prototxt"), phase)
    net.params["h"][0].data[...] = [[1, -2, 0.5], [0.3, 0.2, -1]]
    for _ in range(2):
        net.forward()
        net.backward()
    return dict(state(net, ["data", "diff"]), asked=np.array(net.layers[4].asked, float))


def run_python_solver(caffe, folder):
    (folder / "python.prototxt").write_text(str(python_net(caffe)))
    (folder / "solver.prototxt").write_text(
        f'net: "{(folder / "python.prototxt").as_posix()}" solver_mode: CPU base_lr: 0.3 '
        'lr_policy: "fixed" momentum: 0.5 weight_decay: 0.01 iter_size: 2'
    )
    solver = caffe.get_solver(str(folder / "solver.prototxt"))
    solver.net.params["h"][0].data[...] = [[1, -2, 0.5], [0.3, 0.2, -1]]
    solver.net.layers[0].step = 1
    solver.step(5)
    return state(solver.net, ["data"])


def specs(caffe):
    """Return nets that between them use each way of writing a layer."""
    layers, params = caffe.layers, caffe.params
    n = caffe.NetSpec()
    n.data, n.label = layers.Data(
        batch_size=64,
        backend=params.Data.LMDB,
        source="digits",
        transform_param={"scale": 0.25, "mean_value": [1, 2, 3], "mirror": True},
        include={"phase": caffe.TRAIN},
        ntop=2,
    )
    n.conv = layers.Convolution(
        n.data,
        kernel_size=5,
        stride=[1, 2],
        num_output=20,
        weight_filler={"type": "xavier"},
        bias_filler={},
        param=[{"name": "w", "lr_mult": 1}, {"lr_mult": 2, "decay_mult": 0}],
    )
    n["relu/1"] = layers.ReLU(n.conv, in_place=True)
    unnamed = layers.Pooling(layers.Pooling(n["relu/1"], kernel_size=2), pool=params.Pooling.AVE)
    n.up = layers.Deconvolution(unnamed, convolution_param={"num_output": 3}, name="renamed")
    n.noise = layers.DummyData(shape={"dim": [1, 3]}, phase=caffe.TEST)
    n.sum = layers.Eltwise(n.up, n.noise, operation=params.Eltwise.SUM, coeff=[1, -1])
    n.quiet = layers.Silence(n.label, ntop=0)
    n.loss = layers.SoftmaxWithLoss(n.sum, n.label, loss_weight=2, loss_param={"ignore_label": 9})
    n.conv = n.conv
    left, right = layers.Slice(layers.Input(shape=[{"dim": [2, 4]}]), ntop=2)
    loose = layers.Concat(layers.ReLU(right, in_place=True), layers.Mine(left), axis=0)
    return [n.to_proto(), loose.to_proto(), caffe.to_proto(right, unnamed), python_net(caffe)]


def run_classifier(caffe, folder):
    rng, n = np.random.RandomState(3), caffe.NetSpec()
    n.data = caffe.layers.Input(shape={"dim": [4, 3, 5, 6]})
    n.scores = caffe.layers.InnerProduct(n.data, num_output=4)
    model, weights = str(folder / "deploy.prototxt"), str(folder / "deploy.caffemodel")
    (folder / "deploy.prototxt").write_text(str(n.to_proto()))
    net = caffe.Net(model, caffe.TEST)
    net.params["scores"][0].data[...] = rng.normal(size=(4, 90))
    net.save(weights)
    images = [rng.rand(*size, 3).astype(np.float32) for size in [(8, 11), (12, 9), (7, 14)]]
    options = {"raw_scale": 255, "input_scale": 0.1, "channel_swap": (2, 1, 0)}
    full = caffe.Classifier(model, weights, (8, 11), np.array([90.0, 100, 120]), **options)
    found = {"plain": caffe.Classifier(model, weights).predict(images, False)}
    found["centre"] = full.predict(images, oversample=False)
    found["ten"] = full.predict(images)
    return found


def run_all(caffe, folder):
    return {
        "train": run_python_net(caffe, folder, caffe.TRAIN),
        "test": run_python_net(caffe, folder, caffe.TEST),
        "solver": run_python_solver(caffe, folder),
        "classifier": run_classifier(caffe, folder),
    }

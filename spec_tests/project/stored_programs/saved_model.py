"""Train a classifier, save it in the current folder as two files, and run it from those alone."""

from pathlib import Path

import numpy as np

from minicaffe import brew, mobile_exporter, model_helper, optimizer, workspace


def add_layers(model):
    hidden = brew.relu(model, brew.fc(model, "data", "hidden", dim_in=2, dim_out=32), "hidden")
    return brew.fc(model, hidden, "scores", dim_in=32, dim_out=2)


# Learn whether a point's two coordinates have the same sign.
points = np.random.default_rng(0).uniform(-1, 1, (256, 2)).astype(np.float32)
workspace.FeedBlob("data", points)
workspace.FeedBlob("label", (points.prod(axis=1) > 0).astype(np.int32))

train = model_helper.ModelHelper(name="train")
_, loss = train.net.SoftmaxWithLoss([add_layers(train), "label"], ["softmax", "loss"])
train.AddGradientOperators([loss])
optimizer.build_adam(train, base_learning_rate=0.02)
workspace.RunNetOnce(train.param_init_net)
workspace.CreateNet(train.net)
workspace.RunNet(train.net, 200)

# The model to ship has the same layers, and so the same parameters, but no loss and no update.
deploy = model_helper.ModelHelper(name="deploy", init_params=False)
deploy.net.AddExternalOutput(brew.softmax(deploy, add_layers(deploy), "softmax"))
init_net, predict_net = mobile_exporter.Export(workspace, deploy.net, deploy.params)
Path("init_net.pb").write_bytes(init_net.SerializeToString())
Path("predict_net.pb").write_bytes(predict_net.SerializeToString())

# The weights are in init_net.pb now, as the arguments of fills.
workspace.ResetWorkspace()
predictor = workspace.Predictor(
    Path("init_net.pb").read_bytes(), Path("predict_net.pb").read_bytes()
)
corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]], dtype=np.float32) / 2
(probabilities,) = predictor.run([corners])
print("same sign:", probabilities.argmax(axis=1).tolist())

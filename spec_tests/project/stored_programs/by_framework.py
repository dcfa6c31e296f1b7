"""Learn y = 2·x0 - 3·x1 + 1 from examples, with minicaffe."""

import numpy as np

import minicaffe
from minicaffe import brew, model_helper, optimizer, workspace

minicaffe.seed(0)
x = np.random.default_rng(0).standard_normal((64, 2))
workspace.FeedBlob("x", x.astype(np.float32))
workspace.FeedBlob("target", (x @ [[2.0], [-3.0]] + 1).astype(np.float32))

model = model_helper.ModelHelper("line")  # describe the computation
y = brew.fc(model, "x", "y", dim_in=2, dim_out=1)
loss = model.SquaredL2Distance([y, "target"], "distance").AveragedLoss([], "loss")
model.AddGradientOperators([loss])
optimizer.build_sgd(model, base_learning_rate=0.1)

workspace.RunNetOnce(model.param_init_net)  # run it
workspace.CreateNet(model.net)
workspace.RunNet(model.net, 100)
print("w =", workspace.FetchBlob("y_w").round(2), " b =", workspace.FetchBlob("y_b").round(2))

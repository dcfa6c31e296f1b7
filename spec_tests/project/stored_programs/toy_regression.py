"""Recover the line y = 3·x₀ - 2·x₁ + 0.5 from noisy samples. Even the data is made by operators."""

from minicaffe import brew, model_helper, optimizer, workspace

model = model_helper.ModelHelper(name="regression")
init, net = model.param_init_net, model.net
true_weights = init.GivenTensorFill([], "true_weights", shape=[1, 2], values=[3.0, -2.0])
true_bias = init.GivenTensorFill([], "true_bias", shape=[1], values=[0.5])

# Each run draws a new batch. The targets are data, so no gradient should flow into them.
x = net.GaussianFill([], "x", shape=[64, 2])
noise = net.GaussianFill([], "noise", shape=[64, 1], std=0.1)
target = net.Add([net.FC([x, true_weights, true_bias], "exact"), noise], "target")
target = net.StopGradient(target, target)

guess = brew.fc(model, x, "guess", dim_in=2, dim_out=1)
loss = net.AveragedLoss(net.SquaredL2Distance([guess, target], "distance"), "loss")
model.AddGradientOperators([loss])
optimizer.build_sgd(model, base_learning_rate=0.2, policy="step", stepsize=50, gamma=0.5)

workspace.RunNetOnce(init)
workspace.CreateNet(net)
workspace.RunNet(net, 300)
print("weights: {:.1f} {:.1f}".format(*workspace.FetchBlob("guess_w")[0]))
print("bias: {:.1f}".format(*workspace.FetchBlob("guess_b")))

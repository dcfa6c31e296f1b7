"""One whole training step, as the operators of one net."""

from minicaffe import brew, model_helper, optimizer
from minicaffe.op import describe

model = model_helper.ModelHelper("step")
brew.fc(model, "x", "y", dim_in=784, dim_out=10)
model.SoftmaxWithLoss(["y", "label"], ["softmax", "loss"])
model.AddGradientOperators(["loss"])
optimizer.build_sgd(model, base_learning_rate=0.1)

for title, net in [("once", model.param_init_net), ("every step", model.net)]:
    print(f"{title}:")
    for op in net.Proto().op:
        print(" ", describe(op))

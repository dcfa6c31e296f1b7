"""A model and a solver in Caffe's own format, translated by your layers and trained."""

from google.protobuf import text_format

from minicaffe import caffe
from minicaffe.data import fashion_mnist
from minicaffe.op import describe
from minicaffe.proto.caffe_pb2 import SolverParameter

SOLVER = """
base_lr: 0.03  momentum: 0.9  lr_policy: "fixed"  random_seed: 1  solver_mode: CPU
test_iter: 10  test_interval: 1000  test_initialization: false
net_param {
  layer { name: "data"  type: "MemoryData"  top: "data"  top: "label"
          memory_data_param { batch_size: 100  channels: 1  height: 28  width: 28 } }
  layer { name: "conv"  type: "Convolution"  bottom: "data"  top: "conv"
          convolution_param { num_output: 8  kernel_size: 5  stride: 2
                              weight_filler { type: "xavier" } } }
  layer { name: "relu"  type: "ReLU"  bottom: "conv"  top: "conv"
          relu_param { negative_slope: 0.1 } }
  layer { name: "ip"  type: "InnerProduct"  bottom: "conv"  top: "ip"
          inner_product_param { num_output: 10  weight_filler { type: "xavier" } } }
  layer { name: "loss"  type: "SoftmaxWithLoss"  bottom: "ip"  bottom: "label"  top: "loss"
          include { phase: TRAIN } }
  layer { name: "accuracy"  type: "Accuracy"  bottom: "ip"  bottom: "label"  top: "accuracy"
          include { phase: TEST } }
}
"""

solver = caffe.get_solver(text_format.Parse(SOLVER, SolverParameter()))
print("Run once")
for op in (op for layer in solver.net.layers[1:] for op in layer.init_operators):
    print(f"  {'':<18}{describe(op)}")
print()
for phase, net in (("TRAIN", solver.net), ("TEST", solver.test_nets[0])):
    print(f"The {phase} net")
    for layer in net.layers[1:]:
        for index, op in enumerate(layer.operators):
            print(f"  {'' if index else layer.type:<18}{describe(op)}")
    print()

for net, (images, labels) in (
    (solver.net, fashion_mnist("train")),
    (solver.test_nets[0], fashion_mnist("test")),
):
    net.set_input_arrays(images, labels.astype("float32"))
for _ in range(5):
    solver.step(40)
    accuracy = solver.test_nets[0].score(10)["accuracy"].item()
    print(f"step {solver.iter:>3}  loss {solver.loss:.2f}  test accuracy {accuracy:.0%}")

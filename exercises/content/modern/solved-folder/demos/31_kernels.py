"""Count the bytes of your matrix product, and train stage 1's classifier with your kernels."""

import clothes
import driver
import gpu
import mycaffe
import numpy as np

NO_TILES = """
__global__ void no_tiles(int n, float* c, const float* a, const float* b) {
  int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}
"""
random = np.random.default_rng(31)

if driver.is_emulated():
    a, b, c = (gpu.to_device(random.normal(size=(96, 96))) for _ in range(3))
    kernel = driver.SourceModule(NO_TILES).get_function("no_tiles").prepare("iPPP")
    with driver.counting() as plain:
        kernel.prepared_call((6, 6), (16, 16, 1), 96, c.address, a.address, b.address)
    with driver.counting() as yours:
        gpu.matmul(a, b)
    print("The bytes that a product of two 96 x 96 matrices moves:")
    for name, moved in [("no tiles", plain.bytes_moved), ("yours", yours.bytes_moved)]:
        print(f"  {name:9}{moved:10,}  {'#' * round(50 * moved / plain.bytes_moved)}")
    print()

net = mycaffe.Net("classifier")
net.FC(["x", "w1", "b1"], "a")
net.Relu("a", "h")
net.FC(["h", "w2", "b2"], "scores")
forward = mycaffe.NetFromOps("forward", list(net.Proto().op))
net.SoftmaxWithLoss(["scores", "labels"], ["p", "loss"])
gradient_of = net.AddGradientOperators(["loss"])

context = gpu.Context("CUDA")
context.FeedBlob("one", np.ones(1))
context.FeedBlob("rate", np.full(1, -0.15))
for name, shape in {"w1": (32, 196), "b1": (32,), "w2": (10, 32), "b2": (10,)}.items():
    context.FeedBlob(name, random.normal(0, shape[-1] ** -0.5, shape))
    net.WeightedSum([name, "one", gradient_of[name], "rate"], name)

images, labels = clothes.load("train")
for step in range(125):  # once through the 4,000 pictures
    context.FeedBlob("x", images[32 * step : 32 * step + 32, :, ::2, ::2])
    context.FeedBlob("labels", labels[32 * step : 32 * step + 32])
    with driver.counting() as counts:
        context.RunNetOnce(net)
    if step % 20 == 0:
        loss = context.FetchBlob("loss").item()
        print(f"step {step:3}   loss {loss:.2f}  {'#' * round(20 * loss)}", flush=True)

images, labels = clothes.load("test")
context.FeedBlob("x", images[:, :, ::2, ::2])
context.RunNetOnce(forward)
right = np.mean(context.FetchBlob("scores").argmax(axis=1) == labels)
print(f"\nAfter one pass over the pictures, it gets {right:.0%} of 1,000 new ones right.")
print(f"A step is {counts.launches} launches, and copies {counts.to_host} bytes to the host.")

"""Pool a picture twice, and see which of its pixels a gradient comes back to."""

import clothes
import mycaffe

net = mycaffe.Net("pooling")
net.MaxPool("picture", "half", kernel=2, stride=2)
net.MaxPool("half", "quarter", kernel=2, stride=2)
net.Mul(["quarter", "quarter"], "loss")  # so that the empty background gets no gradient
gradient_of = net.AddGradientOperators(["loss"])

mycaffe.FeedBlob("picture", clothes.load("test")[0][:1])
mycaffe.RunNetOnce(net)

images = [mycaffe.FetchBlob(name)[0, 0] for name in ("picture", "half", "quarter")]
enlarged = [image.repeat(28 // len(image), 0).repeat(28 // len(image), 1) for image in images]
clothes.show(enlarged, [f"{len(image)} x {len(image)}" for image in images])

gradient = mycaffe.FetchBlob(gradient_of["picture"])[0, 0]
clothes.show([gradient], [f"The gradient reaches {(gradient != 0).sum()} of the 784 pixels."])

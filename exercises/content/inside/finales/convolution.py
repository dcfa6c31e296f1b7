"""Two filters find a boot's edges. A trained net's first layer learns filters much like them."""

import numpy as np

from minicaffe import core, workspace
from minicaffe.data import fashion_mnist
from minicaffe.typemeta import Array


def draw(pictures: dict[str, Array]) -> None:
    """Print pictures side by side. A character is twice as tall as it is wide."""
    print("".join(f"{title:<32}" for title in pictures))
    columns = []
    for pixels in pictures.values():
        shades = (9.99 * pixels / pixels.max()).astype(int)
        shades = shades[::2] if len(pixels) == 28 else shades.repeat(2, axis=1)
        columns.append(["".join(" .:-=+*#%@"[shade] for shade in row) for row in shades])
    for parts in zip(*columns, strict=True):
        print("    ".join(parts).rstrip())


images, labels = fashion_mnist("test")
upright = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.float32)
workspace.FeedBlob("image", images[labels == 9][:1])
workspace.FeedBlob("filters", np.array([[upright], [upright.T]]))

net = core.Net("edges")
net.Relu(net.Conv(["image", "filters"], "edges", kernel=3, pad=1), "edges")
net.MaxPool("edges", "largest", kernel=2, stride=2)
net.AveragePool("image", "mean", kernel=2, stride=2)
workspace.RunNetOnce(net)

image, edges, largest, mean = (
    workspace.FetchBlob(name)[0] for name in ("image", "edges", "largest", "mean")
)
draw({"The image, 28×28": image[0], "Its left edges": edges[0], "Its top edges": edges[1]})
draw(
    {
        "Average pooled, 14×14": mean[0],
        "The left, max pooled": largest[0],
        "The top, max pooled": largest[1],
    }
)

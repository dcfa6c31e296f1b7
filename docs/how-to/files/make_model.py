"""Stand in for a download: train deploy.prototxt, and write its weights, labels and a picture."""

from pathlib import Path

import numpy as np
from PIL import Image

from minicaffe import caffe, data

KNOWN = [0, 1, 2, 3, 6, 7, 9]  # Coats, sandals and bags are left for fine-tuning.

images, labels = data.fashion_mnist("train")
chosen = np.isin(labels, KNOWN)
inputs = (images[chosen].repeat(3, axis=1) * 256 - 73) / 255
answers = np.eye(len(KNOWN))[np.searchsorted(KNOWN, labels[chosen])]

caffe.set_random_seed(0)
net = caffe.Net("deploy.prototxt", caffe.TRAIN)
net.blobs["data"].reshape(32, 3, 28, 28)
for batch in np.random.default_rng(0).integers(len(inputs), size=(200, 32)):
    probabilities = net.forward(data=inputs[batch])["prob"]
    net.clear_param_diffs()
    net.backward(prob=-answers[batch] / (probabilities + 1e-9) / len(batch))
    for weights, bias in net.params.values():
        weights.data[...] -= 0.2 * weights.diff
        bias.data[...] -= 0.2 * bias.diff

net.save("clothes.caffemodel")
Path("labels.txt").write_text("".join(f"{data.CLASSES[label]}\n" for label in KNOWN))
images, labels = data.fashion_mnist("test")
trousers = (images[labels == 1][0, 0] * 256).astype(np.uint8)
Image.fromarray(trousers).resize((112, 112)).save("picture.png")

"""Train your LeNet on your framework, and see what it has learnt."""

import time

import clothes
import lenet
import mycaffe
import numpy as np

start = time.perf_counter()
lenet.train(*clothes.load("train"))
print(f"Training took {time.perf_counter() - start:.0f} seconds.\n")

images, labels = clothes.load("test")
mycaffe.FeedBlob("data", images)
mycaffe.RunNetOnce(lenet.predict_net())
guesses = mycaffe.FetchBlob("scores").argmax(axis=1)

clothes.show(list(images[6:9, 0]), [f"{clothes.NAMES[guess]}?" for guess in guesses[6:9]])
for label, name in enumerate(clothes.NAMES):
    its = guesses[labels == label]
    line = f"{name:11}{np.mean(its == label):5.2f} " + "#" * round(
        25 * float(np.mean(its == label))
    )
    if mistakes := its[its != label].tolist():
        line = f"{line:44}most often mistaken for: {clothes.NAMES[np.bincount(mistakes).argmax()]}"
    print(line)
print(f"\nIt gets {(guesses == labels).sum()} of 1,000 right.")

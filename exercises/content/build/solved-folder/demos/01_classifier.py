"""Train your classifier, and see what it makes of pictures that it has never seen."""

import classifier
import clothes
import numpy as np

images, labels = clothes.load("train")
params = classifier.train(images.reshape(-1, 784), labels)

images, labels = clothes.load("test")
guesses = classifier.scores(params, images.reshape(-1, 784)).argmax(axis=1)
right, wrong = np.flatnonzero(guesses == labels)[:3], np.flatnonzero(guesses != labels)[:3]
clothes.show(list(images[right, 0]), [f"{clothes.NAMES[guesses[n]]}? Yes." for n in right])
mistakes = [f"{clothes.NAMES[guesses[n]]}? No: {clothes.NAMES[labels[n]]}." for n in wrong]
clothes.show(list(images[wrong, 0]), mistakes)
print(f"It gets {(guesses == labels).sum()} of 1,000 right. Guessing at random would get 100.")

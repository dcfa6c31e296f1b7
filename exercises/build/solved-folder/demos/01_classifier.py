"""Train your classifier, and see what it makes of pictures that it has never seen."""

import classifier
import clothes

images, labels = clothes.load("train")
params = classifier.train(images.reshape(-1, 784), labels)

images, labels = clothes.load("test")
guesses = classifier.scores(params, images.reshape(-1, 784)).argmax(axis=1)
for row in (range(0, 3), range(3, 6)):
    captions = [
        f"{clothes.NAMES[guesses[n]]}: {'right' if guesses[n] == labels[n] else 'wrong'}"
        for n in row
    ]
    clothes.show([images[n, 0] for n in row], captions)
print(f"It gets {(guesses == labels).sum()} of 1,000 right. Guessing at random would get 100.")

"""One store, with a different kind of thing in each blob."""

from collections import Counter, deque

from minicaffe.blob import BlobStore
from minicaffe.data import CLASSES, fashion_mnist
from minicaffe.errors import BlobError
from minicaffe.tensor import Tensor

images, labels = fashion_mnist("test")
store = BlobStore()
store.FeedBlob("images", images[:50])
store.CreateBlob("queue").Reset(deque(labels[:200].tolist()))
store.CreateBlob("later")

# This is how an operator works: it looks up its blobs once, and reads them on every run.
queue, tally = store.GetBlob("queue"), store.CreateBlob("tally")
while queue.Get(deque):
    label = queue.Get(deque).popleft()
    tally.GetMutable(Counter)[CLASSES[label]] += 1

for name in store.Blobs():
    print(f"{name:<8}holds {store.GetBlob(name).TypeName()}")
print()
for kind, count in tally.Get(Counter).most_common():
    print(f"{kind:<12}{'#' * count}")

print("\nTwo mistakes, and your messages for them:")
for name in ("tally", "imgaes"):
    try:
        store.GetBlob(name).Get(Tensor)
    except BlobError as error:
        print(f"  {error}")

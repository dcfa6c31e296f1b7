"""Find out why the net never sees new data

A user feeds a new batch before each RunNet. FetchBlob("data") shows the new batch, yet the net goes
on computing with the first one. There is no error. The cause is in these lines: mend it, and keep
the docstring's promise.

    self.blobs                         the dict from name to Blob
    blob.feed(value, device_option)    copies a value in, or raises and leaves the blob as it was

Check:  python -m exercises check workspace-stale
Stuck:  python -m exercises hint workspace-stale
"""

from minicaffe.blob import Blob
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.typemeta import Array


class BlobStore:  # Your methods go into the real class, which has the rest.

    def FeedBlob(
        self, name: str, value: Array | str | bytes, device_option: DeviceOption | None = None
    ) -> None:
        """Copy a value into a blob, making it if need be. A refused value makes no blob."""
        blob = self.blobs.get(name) or Blob(name)
        blob.feed(value, device_option)
        self.blobs[name] = blob

"""Keep blobs by name

An operator calls CreateBlob for its outputs and GetBlob for its inputs. GetBlob's error must
mention the name that was asked for, and any near ones.

    self.blobs              a dict from name to Blob
    Blob(name)              makes an empty blob
    suggest(name, known)    returns ' Did you mean "..."?' from some known names, or ""
    quote(name)             puts a name in quotes for a message

Check:  python -m exercises check blob-store
Stuck:  python -m exercises hint blob-store
"""

from minicaffe.blob import Blob
from minicaffe.errors import BlobError, quote, suggest


class BlobStore:  # Your methods go into the real class, which has the rest.

    def CreateBlob(self, name: str) -> Blob:
        """Return the blob of that name, making an empty one if there is none."""
        if name not in self.blobs:
            self.blobs[name] = Blob(name)
        return self.blobs[name]

    def GetBlob(self, name: str) -> Blob:
        """Return the blob of that name, or raise a `BlobError` that offers near names."""
        if name not in self.blobs:
            raise BlobError(f"Can't find blob: {quote(name)}.{suggest(name, self.blobs)}")
        return self.blobs[name]

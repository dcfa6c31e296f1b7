"""What the tests of this page have in common."""

from minicaffe import workspace

CAFFE = {"convention": "caffe"}


def gradients_of(net, loss, **arrays):
    workspace.blobs.update(arrays)
    names = net.AddGradientOperators([loss])
    workspace.RunNetOnce(net)
    return {blob: workspace.FetchBlob(name) for blob, name in names.items()}

"""Feeding, fetching, and the same name in two workspaces."""

import numpy as np

from minicaffe import workspace

x = np.array([1, 2, 3], np.float32)
workspace.FeedBlob("x", x)
x[0] = 99  # too late: feeding made a copy
print(workspace.CurrentWorkspace(), workspace.Blobs(), workspace.FetchBlob("x"))

workspace.SwitchWorkspace("other", create_if_missing=True)
try:
    workspace.FetchBlob("x")
except RuntimeError as error:
    print(workspace.CurrentWorkspace(), workspace.Blobs(), error)

workspace.SwitchWorkspace("default")
print("back again:", workspace.HasBlob("x"))
workspace.ResetWorkspace()
print("after a reset:", workspace.HasBlob("x"))

"""Three mistakes, each caught by the schema before FC's own code runs."""

import numpy as np

from minicaffe import MinicaffeError, core, workspace

workspace.FeedBlob("x", np.ones((16, 784), np.float32))
workspace.FeedBlob("w", np.ones((10, 100), np.float32))
workspace.FeedBlob("b", np.ones(10, np.float32))

for inputs, output in [(["x", "w"], "y"), (["x", "w", "b"], "x"), (["x", "w", "b"], "y")]:
    try:
        workspace.RunOperatorOnce(core.CreateOperator("FC", inputs, output))
    except MinicaffeError as error:
        print(error)

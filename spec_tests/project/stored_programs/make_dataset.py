"""Write a data set to squares.minidb, in the current folder, and let a net read it in batches."""

import numpy as np

from minicaffe import brew, core, model_helper, utils, workspace
from minicaffe.proto import caffe2_pb2


def write_squares(path):
    """Each record is one example: a TensorProtos message with its features and its label."""
    db = core.C.create_db("minidb", path, core.C.Mode.write)
    transaction = db.new_transaction()
    for n in range(5):
        features, label = np.array([n, n * n], dtype=np.float32), np.array(n % 2, dtype=np.int32)
        example = caffe2_pb2.TensorProtos()
        example.protos.extend(utils.NumpyArrayToCaffe2Tensor(x) for x in (features, label))
        transaction.put(f"example {n}", example.SerializeToString())
    transaction.commit()


write_squares("squares.minidb")

# The init net opens the file. Each run of the main net reads a batch, starting again at the end.
model = model_helper.ModelHelper(name="reader")
brew.db_input(model, ["features", "label"], batch_size=3, db="squares.minidb", db_type="minidb")
workspace.RunNetOnce(model.param_init_net)
workspace.CreateNet(model.net)
for _ in range(2):
    workspace.RunNet(model.net)
    print(workspace.FetchBlob("features").tolist(), workspace.FetchBlob("label").tolist())

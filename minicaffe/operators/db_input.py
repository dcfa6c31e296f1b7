"""Feeding a net from a database, so that a whole training run can be one `RunNet` call."""

from minicaffe.db import DBReader
from minicaffe.errors import FileError
from minicaffe.formats.serialization import proto_to_array, stack_protos
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arg, Port, PortableOperator, operator
from minicaffe.proto import parse
from minicaffe.proto.caffe2_pb2 import TensorProtos


@operator(
    "CreateDB",
    inputs=[],
    outputs=[Port("reader", "object")],
    args={
        "db": Arg(str, "Required: the database's path."),
        "db_type": Arg("minidb", 'Its format: "minidb" or "lmdb".'),
    },
    fixed={"num_shards": 1, "shard_id": 0},
    touches_files=True,
)
class CreateDB(PortableOperator):
    """Open the "minidb" or "lmdb" at `db`, and put a reader for it in a blob.

    Later runs keep that reader, so one net can both open a database and work through it.
    """

    reader: DBReader | None = None

    def run(self) -> None:
        if self.reader is None:
            self.reader = DBReader(self.args.get_str("db_type"), self.args.get_str("db"))
        self.output_blobs[0].Reset(self.reader)


@operator(
    "TensorProtosDBInput",
    inputs=[Port("reader", "object")],
    outputs=[Port("batch", "tensor", repeated=True)],
    args={"batch_size": Arg(0, "Records to a run. Below 1, one is read and not stacked.")},
    touches_files=True,
)
class TensorProtosDBInput(PortableOperator):
    """Read `batch_size` records of `TensorProtos`, and stack the nth tensor of each in output n.

    The reader starts again at the end.
    """

    def run(self) -> None:
        batch_size = self.args.get_int("batch_size")
        reader, count = self.input_blobs[0].Get(DBReader), len(self.output_blobs)
        values = [value for (chunk,) in reader.read(max(batch_size, 1)) for _, value in chunk]
        records = [parse(TensorProtos, value).protos for value in values]
        if wrong := {len(record) for record in records} - {count}:
            raise FileError(f"A record has {wrong.pop()} tensor(s), for {count} outputs.")
        for index, protos in enumerate(zip(*records, strict=True)):
            if len({(proto.data_type, *proto.dims) for proto in protos}) > 1:
                raise FileError(f"Tensor {index} differs in shape or type from record to record.")
            batch = stack_protos(protos) if batch_size > 0 else proto_to_array(protos[0])
            self.context.Copy(batch.size, batch, self.output_like(index, batch))


stops_gradient("CreateDB", "TensorProtosDBInput")

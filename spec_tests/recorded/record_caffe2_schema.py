"""Record the names, numbers and defaults in real Caffe2's schema.

caffe2-python spec_tests/recorded/record_caffe2_schema.py [OUTDIR]
"""

from caffe2.proto import caffe2_pb2
from schema_table import record

if __name__ == "__main__":
    record(caffe2_pb2, "caffe2_schema.json")

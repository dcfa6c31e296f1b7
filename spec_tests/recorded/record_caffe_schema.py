"""Record the names, numbers and defaults in real Caffe's schema.

caffe-python spec_tests/recorded/record_caffe_schema.py [OUTDIR]
"""

from caffe.proto import caffe_pb2
from schema_table import record

if __name__ == "__main__":
    record(caffe_pb2, "caffe_schema.json")

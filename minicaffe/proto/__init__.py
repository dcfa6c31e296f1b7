"""The schemas of every file and graph: `caffe2_pb2` and `caffe_pb2`.

Each is compiled from the `.proto` file beside it by `python tools/generate_protos.py`.
"""

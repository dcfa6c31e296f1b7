"""Tests of the interface shared with Caffe2. They run on it too: Python 3.8, float32, `impl`."""

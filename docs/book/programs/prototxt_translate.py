"""The operators that one file becomes, for training and for testing."""

from minicaffe import caffe
from minicaffe.caffe.compile.translate import translate
from minicaffe.caffe.files.prototxt import read_net
from minicaffe.op import describe

net = read_net("small.prototxt")
for title, phase in [("TRAIN", caffe.TRAIN), ("TEST", caffe.TEST)]:
    print(title)
    for layer in translate(net, phase).layers:
        for op in layer.operators:
            print(f"  {layer.name:5} {describe(op)}")

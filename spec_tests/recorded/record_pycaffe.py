"""Record what real Caffe makes of the programs in `pycaffe_cases.py`.

caffe-python spec_tests/recorded/record_pycaffe.py [FOLDER]
"""

import json
import os
import sys
import tempfile
from pathlib import Path

os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112 (glog's spelling; read when Caffe loads)

import caffe
import pycaffe_cases as cases
from caffe_cases import save_answers


class Count(int):
    """Classifier.predict divides a length by 10 as Python 2 did, and needs a whole number."""

    def __truediv__(self, other):
        return int(self) // other


caffe.classifier.len = lambda value: Count(len(value))
sys.modules[cases.MODULE] = cases.python_layers(caffe)
out = (Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent) / "caffe_nets"
out.mkdir(parents=True, exist_ok=True)
with tempfile.TemporaryDirectory() as folder:
    save_answers(out / "pycaffe.npz", cases.run_all(caffe, Path(folder)))
(out / "net_specs.json").write_text(json.dumps(list(map(str, cases.specs(caffe))), indent=0) + "\n")

"""One way to reach the modules of minicaffe, of real Caffe2, or of any package with our names."""

import importlib


class Implementation:
    """A package whose modules are attributes, each imported when it is first asked for."""

    def __init__(self, name):
        self.name = name

    def module_name(self, module):
        if module == "caffe2_pb2":
            return f"{self.name}.proto.{module}"
        if self.name != "caffe2":
            return f"{self.name}.{module}"
        if module == "mobile_exporter":
            return f"caffe2.python.predictor.{module}"
        return f"caffe2.python.{module}"

    def __getattr__(self, module):
        try:
            return importlib.import_module(self.module_name(module))
        except ModuleNotFoundError as error:
            raise AttributeError(str(error)) from error

"""The way out, by ONNX, and the SSD detectors."""

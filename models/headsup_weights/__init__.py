"""The ONNX files. Their terms of use are in models/README.md."""

"""ONNX export, with the operators that TensorRT 10.3 supports."""

import io
import warnings

import torch
from torch import Tensor, nn

OPSET = 17


def export_onnx(module: nn.Module, inputs: tuple[Tensor, ...]) -> bytes:
    """Trace a module at the shapes of `inputs`. Ports are `input{i}` and `output{i}`, less unused inputs."""
    file = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        # Only the tracing exporter writes opset 17. With `dynamo=True`, PyTorch 2.16 fails to convert these
        # graphs down from opset 18, and takes 10 to 20 times as long.
        for message in ("You are using the legacy TorchScript-based", "The feature will be removed"):
            warnings.filterwarnings("ignore", message, DeprecationWarning)
        warnings.filterwarnings("ignore", category=torch.jit.TracerWarning)  # shapes are static  # type: ignore[attr-defined]
        outputs = module(*inputs)  # also fills the position embedding's cache
        torch.onnx.export(
            module,
            inputs,
            file,  # type: ignore[arg-type]
            input_names=[f"input{index}" for index in range(len(inputs))],
            output_names=[f"output{index}" for index in range(len(outputs))],
            opset_version=OPSET,
            dynamo=False,
        )
    return file.getvalue()

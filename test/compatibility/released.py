"""Access to the files that commit 1af93ba wrote. A later release must read them unchanged."""

import lzma
from pathlib import Path

import torch

FIXTURE_DIRECTORY = Path(__file__).with_name("fixtures")


def extract_fixture(name, path):
    """Decompress the safetensors fixture `name` to `path`."""
    path.write_bytes(lzma.decompress((FIXTURE_DIRECTORY / f"{name}.safetensors.xz").read_bytes()))
    return path


def summarize_outputs(modules, graph_type, weights_path):
    """Return the mean and standard deviation of each graph's outputs, on inputs that need no random seed."""
    summaries = {}
    for name in ("frame", "crop", "locate", "describe", "sample"):
        module, examples = modules.create_module(graph_type(name, weights_path, 96, 96))
        with torch.no_grad():
            outputs = module(*map(_create_input, examples))
        summaries[name] = [
            float(statistic) for output in outputs for statistic in torch.std_mean(output, correction=0)
        ]
    return summaries


def _create_input(example):
    if example.any():  # boxes and masks
        return example
    wave = (torch.arange(example.numel(), dtype=torch.float64) * 0.37).sin().reshape(example.shape)
    return (127 * (wave + 1) if example.dtype == torch.uint8 else wave).to(example.dtype)

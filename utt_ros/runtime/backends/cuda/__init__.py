"""PyTorch on a GPU, and the CUDA code that the TensorRT back end shares."""

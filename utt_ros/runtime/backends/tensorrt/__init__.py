"""TensorRT engines, replayed as CUDA graphs."""

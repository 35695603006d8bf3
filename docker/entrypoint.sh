#!/usr/bin/env bash
set -e
# shellcheck disable=SC1091
source /workspace/install/setup.bash
# NVIDIA's PyTorch images set up CUDA's compatibility libraries in an entry point of their own.
if [[ -x /opt/nvidia/nvidia_entrypoint.sh ]]; then
    exec /opt/nvidia/nvidia_entrypoint.sh "$@"
fi
exec "$@"

"""The builder's process, over the fake TensorRT."""

import pytest
from runtime import fake_tensorrt

from utt_ros.files import get_cache_directory
from utt_ros.runtime.backends.tensorrt import builder

if __name__ == "__main__":
    fake_tensorrt.install_fake(pytest.MonkeyPatch(), get_cache_directory())
    builder.main()

"""The installed messages and the examples load without the tracker's libraries."""

import os
import subprocess
import sys

from ros.harness import ROOT

PROGRAM = """
import runpy, sys
from pathlib import Path
sys.modules.update(dict.fromkeys(["torch", "cv2", "scipy", "openvino", "safetensors", "utt_ros.tracking"]))
import utt_ros.msg, utt_ros.srv
root = Path(sys.argv[1])
assert Path(utt_ros.__file__).parent != root / "utt_ros"
for path in [*root.glob("msg/*.msg"), *root.glob("srv/*.srv")]:
    getattr(getattr(utt_ros, path.parent.name), path.stem).__import_type_support__()
for path in root.glob("examples/*.py"):
    runpy.run_path(str(path))
"""


def test_installed_interfaces_and_examples_load_without_tracker_libraries(tmp_path):
    paths = [path for path in os.environ["PYTHONPATH"].split(os.pathsep) if path != str(ROOT)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    subprocess.run([sys.executable, "-c", PROGRAM, ROOT], cwd=tmp_path, env=environment, check=True)

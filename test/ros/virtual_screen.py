"""An Xvfb display, and mouse and keyboard input for it."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from ros.harness import TIMEOUT_SECONDS


@contextmanager
def open_virtual_screen():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs a virtual screen: apt install xvfb xdotool")
    arguments = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x1024x24"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            with patch.dict(os.environ, DISPLAY=f":{server.stdout.readline().strip()}"):
                yield
        finally:
            server.terminate()


def run_xdotool(script):
    result = subprocess.run(
        ["xdotool", *script.split()], capture_output=True, check=True, timeout=TIMEOUT_SECONDS
    )
    return result.stdout.decode().strip()

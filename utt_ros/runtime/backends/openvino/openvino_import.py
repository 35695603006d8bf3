"""OpenVINO, imported so that it sends no usage data.

Importing it reports to Google Analytics through the `openvino_telemetry` package, unless that package cannot
be imported, when it uses a stub of its own. This changes none of the user's settings.
"""

import sys

sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
from openvino import opset13 as ops  # noqa: E402

__all__ = ["ops", "ov"]

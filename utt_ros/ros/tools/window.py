"""A window that shows a running node's debug image, and selects the target by mouse."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable
from typing import Any

import cv2

from utt_ros.drawing import WHITE, draw_caption
from utt_ros.errors import SelectionError
from utt_ros.ros.tools.box_selection import BoxSelection
from utt_ros.ros.tools.result_subscriber import DebugView
from utt_ros.ros.tools.select_client import SelectTargetClient

_TITLE = "utt"
_HELP_TEXT = "click a person or drag a box: follow    space: everyone    q: quit"
_MAX_INITIAL_SIZE = (1280, 720)  # fits a laptop's screen
_IMAGE_TIMEOUT = 2.0  # seconds without a new image, after which the caption is a warning
_PERCEIVE_KEY, _QUIT_KEYS = ord(" "), (ord("q"), 27)  # 27 is Escape


def has_display() -> bool:
    """Test whether a window can open. It uses a subprocess, because OpenCV aborts on failure."""
    if not os.environ.get("DISPLAY"):
        return False
    command = [sys.executable, "-c", "import cv2; cv2.namedWindow('-')"]
    return subprocess.run(command, capture_output=True).returncode == 0


class SelectionWindow:
    """Shows views, and turns clicks, drags and keys into service calls."""

    def __init__(self, client: SelectTargetClient) -> None:
        self._client = client
        self._view: DebugView | None = None
        self._arrival_time = 0.0
        self._selection: BoxSelection | None = None
        self._pending_request: dict[str, Any] = {}  # sent after OpenCV's callback, which must not raise
        self._caption = _HELP_TEXT

    def show_views(self, views: Iterable[DebugView | None]) -> None:
        """Run until the user quits or closes the window. None means that there is no new view."""
        for view in views:
            if view:
                if not self._view:
                    self._open_window(view)
                self._view, self._arrival_time = view, time.monotonic()
            if self._view and not self._refresh_window(self._view, has_changed=bool(view or self._selection)):
                break
        cv2.destroyAllWindows()

    def _open_window(self, view: DebugView) -> None:
        height, width = view.image.shape[:2]
        scale = min(1, _MAX_INITIAL_SIZE[0] / width, _MAX_INITIAL_SIZE[1] / height)
        cv2.namedWindow(_TITLE, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
        cv2.imshow(_TITLE, view.image)
        cv2.resizeWindow(_TITLE, round(width * scale), round(height * scale))
        cv2.setMouseCallback(_TITLE, self._on_mouse)

    def _refresh_window(self, view: DebugView, *, has_changed: bool) -> bool:
        age = time.monotonic() - self._arrival_time
        if has_changed or age > _IMAGE_TIMEOUT:
            canvas = (self._selection.get_displayed_view(view) if self._selection else view).image.copy()
            if self._selection:
                cv2.rectangle(canvas, self._selection.start, self._selection.end, WHITE)
            caption = f"no new image for {age:.0f} seconds" if age > _IMAGE_TIMEOUT else self._caption
            draw_caption(canvas, caption, (0, len(canvas)))
            cv2.imshow(_TITLE, canvas)
        key = cv2.waitKey(1)
        request = {"perceive": True} if key == _PERCEIVE_KEY else self._pending_request
        self._pending_request = {}
        if request:
            self._send_request(request)
        return key not in _QUIT_KEYS and _is_window_open()

    def _send_request(self, request: dict[str, Any]) -> None:
        try:
            message, self._caption = self._client.select_target(**request), _HELP_TEXT
        except SelectionError as error:
            message = self._caption = f"refused: {error}"
        print(message, flush=True)

    def _on_mouse(self, event: int, x: int, y: int, *_: object) -> None:
        if self._view and event == cv2.EVENT_LBUTTONDOWN:
            self._selection = BoxSelection(self._view, start=(x, y), end=(x, y))
        elif self._view and self._selection:
            self._selection.end = x, y
            if event == cv2.EVENT_LBUTTONUP:
                self._pending_request, self._selection = self._selection.create_request(self._view), None


def _is_window_open() -> bool:
    try:
        return cv2.getWindowProperty(_TITLE, cv2.WND_PROP_AUTOSIZE) >= 0
    except cv2.error:  # raised by the Qt back end after its last window has closed
        return False

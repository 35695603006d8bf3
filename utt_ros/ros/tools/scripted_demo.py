"""The non-interactive demo: track everyone, follow one person, then track everyone again."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from utt_ros.errors import SelectionError, UttError
from utt_ros.io.video_writer import open_video_writer
from utt_ros.ros.tools.result_subscriber import DebugView
from utt_ros.ros.tools.select_client import SelectTargetClient

_STAGE_SECONDS = 5.0  # long enough to see what each mode does
_SELECTION_TIMEOUT = 30.0  # seconds for someone to come into view
_MAX_GAP_SECONDS = 0.5  # an image shown for longer looks like a hang
_FPS = 30


def record_scripted_demo(views: Iterable[DebugView], client: SelectTargetClient, output_path: Path) -> None:
    """Run the three stages, and write the node's debug images to `output_path`."""
    with open_video_writer(output_path, _FPS) as write_frame:

        def generate_recorded_views() -> Iterator[DebugView]:
            for view in _resample_views(views):
                write_frame(view.image)
                yield view

        has_followed = _run_stages(generate_recorded_views(), client)
    if not has_followed:
        raise UttError(f"nobody to follow came into view; {output_path} shows what the node saw")


def _run_stages(views: Iterator[DebugView], client: SelectTargetClient) -> bool:
    """Return False if nobody could be selected within `_SELECTION_TIMEOUT`."""
    _record_stage(views)
    candidate_views = islice(views, round(_SELECTION_TIMEOUT * _FPS))
    if not any(_follow_central_person(view, client) for view in candidate_views):
        return False
    _record_stage(views)
    print("select_target {perceive: true}:", client.select_target(perceive=True), flush=True)
    _record_stage(views)
    return True


def _record_stage(views: Iterator[DebugView]) -> None:
    for _ in range(round(_STAGE_SECONDS * _FPS)):
        next(views)


def _follow_central_person(view: DebugView, client: SelectTargetClient) -> bool:
    """Select the person nearest the image center, who is likeliest to stay in view."""
    center = view.image.shape[1] / 2, view.image.shape[0] / 2
    distances = {
        track_id: math.dist(center, (box.x + box.width / 2, box.y + box.height / 2))
        for track_id, box in view.boxes.items()
    }
    for track_id in sorted(distances, key=distances.__getitem__):
        with suppress(SelectionError):  # the track may have ended since this frame
            print(
                f"select_target {{track_id: {track_id}}}:",
                client.select_target(track_id=track_id),
                flush=True,
            )
            return True
    return False


def _resample_views(views: Iterable[DebugView]) -> Iterator[DebugView]:
    """Repeat or skip views so that the video plays in real time at `_FPS`.

    A gap, such as the networks' warm-up, is limited to `_MAX_GAP_SECONDS`.
    """
    pending_frame_count, previous_view = 1.0, None
    for view in views:
        if previous_view:
            pending_frame_count += (
                min(max(view.compute_elapsed_time(previous_view), 0), _MAX_GAP_SECONDS) * _FPS
            )
        for _ in range(int(pending_frame_count)):
            yield view
        pending_frame_count, previous_view = pending_frame_count % 1, view

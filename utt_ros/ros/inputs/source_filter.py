"""Selection of one camera, by `frame_id`, where several publish on one topic."""

from collections import deque
from collections.abc import Callable
from math import inf

from utt_ros.ros.interface import TOPIC_TIMEOUT

_ALTERNATION_LENGTH = 4  # A, B, A, B from a single publisher, such as a relay or a bag, is two cameras


class SourceFilter:
    """Keeps the first camera until it times out. One publisher may switch cameras, as a multiplexer does."""

    def __init__(self, count_publishers: Callable[[], int]) -> None:
        self.frame_id = ""  # of the accepted camera
        self.ignored_frame_id: str | None = None  # of the last image that was not accepted
        self._count_publishers = count_publishers
        self._last_accepted_time = -inf
        self._switches = deque[tuple[str, float]](maxlen=_ALTERNATION_LENGTH)  # new `frame_id` and time

    def accept_image(self, frame_id: str, now: float) -> bool:
        """Return whether to track an image of `frame_id` that arrived at the monotonic time `now`."""
        if not self._switches or self._switches[-1][0] != frame_id:
            self._switches.append((frame_id, now))
        if frame_id != self.frame_id:
            is_current_source_active = now - self._last_accepted_time < TOPIC_TIMEOUT
            if is_current_source_active and (self._count_publishers() > 1 or self._is_alternating(now)):
                self.ignored_frame_id = frame_id
                return False
            self.frame_id, self.ignored_frame_id = frame_id, None
        self._last_accepted_time = now
        return True

    def _is_alternating(self, now: float) -> bool:
        frame_ids = [frame_id for frame_id, _ in self._switches]
        return (
            len(frame_ids) == _ALTERNATION_LENGTH
            and all(frame_ids)  # a driver may leave the header of a malformed image empty
            and frame_ids[:2] == frame_ids[2:]
            and now - self._switches[-1][1] < TOPIC_TIMEOUT
        )

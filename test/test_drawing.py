import numpy as np

from utt_ros.drawing import TrackAnnotator, format_track_caption
from utt_ros.tracking import Box, State, Track, Tracks


def test_annotator_trail_follows_track_and_expires():
    annotator, blank_image = TrackAnnotator(), np.zeros((200, 300, 3), np.uint8)

    def draw_track(x, stamp):
        track = Track(1, State.TRACKED, "person", 0.9, Box(x, 100, 20, 50), False, stamp)
        return annotator.draw(blank_image, Tracks((track,)), stamp)

    assert draw_track(20, 0.0)[125, 20].any()
    assert draw_track(200, 0.1)[150, 100].any()
    assert not draw_track(200, 60.0)[150, 100].any()
    assert not blank_image.any()


def test_track_caption_names_any_class_but_person():
    tracks = [Track(3, State.TRACKED, label, 0.9, Box(0, 0, 9, 9), False, 0.0) for label in ("person", "car")]
    assert [format_track_caption(track) for track in tracks] == ["3", "3 car"]

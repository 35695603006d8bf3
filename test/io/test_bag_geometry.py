"""The depth and calibration that playback reads from a recording."""

import numpy as np
import pytest
from bag_fixtures import create_camera_info_message, create_image_message, write_bag, write_ros1_bag
from video_fixtures import create_frame

from utt_ros.io.sources import open_playback


def create_depth_message(millimeters, stamp, frame_id="optical"):
    message = create_image_message(np.full((48, 64), millimeters, np.uint16), stamp, "16UC1")
    message.header.frame_id = frame_id
    return message


def create_rows(image_topic):
    """Return the bag rows of 5 images. The aligned depth lags by 10 ms, and ends after the second image."""
    rows = [("/camera/color/camera_info", 0, create_camera_info_message(64, 48, 50))]
    rows += [("/camera/depth/camera_info", 0, create_camera_info_message(64, 48, 99, "depth_optical"))]
    for index in range(5):
        stamp = 1_700_000_000 + index / 10
        rows += [(image_topic, index / 10, create_image_message(create_frame(index), stamp))]
        rows += [("/camera/depth/image_raw", index / 10, create_depth_message(7, stamp, "depth_optical"))]
        if index < 2:
            depth = create_depth_message(1000 + index, stamp + 0.01)
            rows += [("/camera/aligned_depth_to_color/image_raw", index / 10, depth)]
    return rows


@pytest.mark.parametrize("storage", ["mcap", "db3", "ros1"])
def test_playback_pairs_aligned_depth_and_calibration(tmp_path, storage):
    rows = create_rows("/camera/color/image_raw")
    path = (
        write_ros1_bag(tmp_path / "a.bag", rows)
        if storage == "ros1"
        else write_bag(tmp_path / "a", rows, storage)
    )
    frames = list(open_playback(str(path)))
    depths = [None if frame.depth is None else frame.depth[0, 0] for frame in frames]
    assert depths == [1000, 1001, 1001, None, None]
    assert {(frame.camera_info["k"][0], frame.camera_info["width"]) for frame in frames} == {(50, 64)}


def test_rectified_topic_gets_projection_matrix_as_camera_matrix(tmp_path):
    frame = next(open_playback(str(write_bag(tmp_path / "bag", create_rows("/camera/color/image_rect")))))
    assert (frame.camera_info["k"][0], frame.camera_info["d"]) == (100, [])


def test_unaligned_depth_is_not_played(tmp_path):
    rows = [row for row in create_rows("/camera/color/image_raw") if "aligned" not in row[0]]
    assert [frame.depth for frame in open_playback(str(write_bag(tmp_path / "bag", rows)))] == [None] * 5

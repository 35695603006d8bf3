"""`ground_frame`, from a TF lookup to the arguments of the tracker."""

from types import SimpleNamespace

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from ros.camera_messages import create_camera_info
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from tracking.synthetic_scene import create_pose

from utt_ros.ros.inputs.frame_synchronizer import ReceivedFrame
from utt_ros.ros.inputs.geometry_resolver import GeometryResolver
from utt_ros.ros.statistics import CameraStatistics


def resolve_ground(pose):
    """Return the geometry and the warnings of a camera at `pose` in the ground frame."""
    transforms = SimpleNamespace(lookup_pose=lambda parent_frame, *_: {"base_footprint": pose}[parent_frame])
    statistics = CameraStatistics("")
    resolver = GeometryResolver("image", transforms, statistics, "", "base_footprint")
    frame = ReceivedFrame(Image(header=Header(frame_id="optical")), Time(), 0.0)
    geometry = resolver.resolve_geometry(frame, create_camera_info(640, 480, 500), 640, 480)
    return geometry, " ".join(statistics.get_recent_warnings())


def test_ground_frame_without_fixed_frame_keeps_positions_in_optical_frame():
    geometry, warnings = resolve_ground(create_pose(x=5, yaw=1))
    assert (geometry.position_frame, geometry.camera_pose, geometry.has_range, warnings) == (
        "optical",
        None,
        True,
        "",
    )
    assert geometry.ground_plane == pytest.approx([0, -1, 0, 1])


@pytest.mark.parametrize(("height", "cause"), [(0, "0.00 m above the ground"), (1, "as a body frame's is")])
def test_impossible_ground_gives_warning_and_no_plane(height, cause):
    pose = np.eye(4)
    pose[2, 3] = height
    geometry, warnings = resolve_ground(pose)
    assert geometry.ground_plane is None
    assert cause in warnings

"""A client that publishes calibration, depth and TF with its images. The default image is a still frame."""

import os
import runpy
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ros.camera_messages import create_camera_info, create_depth_message
from ros.harness import (
    NodeTestClient,
    advance_stamps,
    create_next_header,
    get_tracked_objects,
    open_publisher,
    spin_until,
    start_node,
)

STUB_DIRECTORY = Path(__file__).with_name("stubs")
HAS_TF = bool(find_spec("tf2_ros"))
WIDTH, HEIGHT, FOCAL_LENGTH = 768, 576, 600
DEPTH_2M = np.full((HEIGHT, WIDTH), 2000, np.uint16)
# An optical frame at x = 10 m and z = 1 m, looking along x.
CAMERA_POSE = Transform(translation=Vector3(x=10.0, z=1.0), rotation=Quaternion(x=-0.5, y=0.5, z=-0.5, w=0.5))


def load_tf2_ros():
    """Return the installed `tf2_ros`, or else its stub."""
    if HAS_TF:
        return import_module("tf2_ros")
    return SimpleNamespace(**runpy.run_path(str(STUB_DIRECTORY / "tf2_ros.py")))


def start_rgbd_node(gallery_directory):
    python_path = [*([] if HAS_TF else [str(STUB_DIRECTORY)]), os.environ.get("PYTHONPATH", "")]
    return start_node(
        "/rgbd",
        "depth:=aligned",
        env=os.environ | {"PYTHONPATH": os.pathsep.join(python_path)},
        fixed_frame="odom",
        gallery_directory=gallery_directory,
        detector="none",  # keyframes are slow, and do not affect the geometry
    )


class RgbdTestClient(NodeTestClient):
    """The client of `start_rgbd_node`. Closing `stack` destroys its camera's publishers."""

    def __init__(self, node, image, stack):
        super().__init__(node, "/rgbd")
        self.image = image
        self.depth_publisher = stack.enter_context(open_publisher(node, Image, "/rgbd/aligned"))
        self._camera_info_publisher = stack.enter_context(
            open_publisher(node, CameraInfo, "/rgbd/camera_info", durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )
        tf2_ros = load_tf2_ros()
        self.tf_buffer, self.tf_error = tf2_ros.Buffer(), tf2_ros.TransformException
        self._tf_listener = tf2_ros.TransformListener(self.tf_buffer, node)
        self._tf_broadcaster = tf2_ros.TransformBroadcaster(node)
        spin_until(node, lambda: self._tf_broadcaster.pub_tf.get_subscription_count() >= 2)
        stack.enter_context(self.open_camera())

    def publish_camera_info(self, camera_info=None):
        self._camera_info_publisher.publish(camera_info or create_camera_info(WIDTH, HEIGHT, FOCAL_LENGTH))

    def publish_rgbd_frame(self, depth, *, header=None, depth_frame="optical", pose=None, image=None):
        """Publish depth and TF 20 ms before the image, so that they arrive first. Return the result."""
        header = header or create_next_header()
        if depth is not None:
            depth_header = Header(stamp=header.stamp, frame_id=depth_frame)
            self.depth_publisher.publish(create_depth_message(depth, depth_header))
        if pose:
            pose_header = Header(stamp=header.stamp, frame_id="odom")
            transform = TransformStamped(header=pose_header, child_frame_id="optical", transform=pose)
            self._tf_broadcaster.sendTransform(transform)
        time.sleep(0.02)
        return self.wait_for_result(self.publish_image(self.image if image is None else image, header))

    def publish_after_gap(self, depth, frame_count=3, **frame_options):
        """Publish `frame_count` frames after a stamp jump, which restarts the position filters."""
        advance_stamps(5)
        result = [self.publish_rgbd_frame(depth, **frame_options) for _ in range(frame_count)][-1]
        assert get_tracked_objects(result)
        return result

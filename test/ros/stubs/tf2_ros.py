"""A stub of the parts of tf2_ros that the node and its tests use, because tf2_ros has no wheel.

It does not chain or interpolate transforms: a lookup needs an exact match of both frames and the stamp.
"""

from geometry_msgs.msg import TransformStamped
from rclpy.time import Time

_TOPIC = "/stub_tf"


class TransformException(Exception):  # noqa: N818
    pass


class Buffer:
    def __init__(self):
        self._transforms = {}

    def set_transform(self, transform, authority):
        time = Time.from_msg(transform.header.stamp).nanoseconds
        # Like tf2, ignore a transform that is over 10 s older than the newest.
        if all(time > stored_time - 10**10 for _, _, stored_time in self._transforms):
            self._transforms[transform.header.frame_id, transform.child_frame_id, time] = transform

    def lookup_transform(self, target_frame, source_frame, time):
        try:
            return self._transforms[target_frame, source_frame, time.nanoseconds]
        except KeyError:
            raise TransformException("Lookup would require extrapolation") from None

    def clear(self):
        self._transforms = {}


class TransformListener:
    def __init__(self, buffer, node):
        node.create_subscription(
            TransformStamped, _TOPIC, lambda message: buffer.set_transform(message, ""), 100
        )


class TransformBroadcaster:
    def __init__(self, node):
        self.pub_tf = node.create_publisher(TransformStamped, _TOPIC, 100)
        self.sendTransform = self.pub_tf.publish

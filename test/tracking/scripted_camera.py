"""A calibrated depth camera for scripted networks. Its fixed frame has x forward, y left and z up."""

from dataclasses import replace

import numpy as np
from tracking.scripted_networks import HEIGHT, WIDTH, ScriptedObject, ScriptRunner
from tracking.synthetic_scene import create_pose

from utt_ros.tracking import Intrinsics

FOCAL_LENGTH, WALL_DEPTH = 200.0, 40.0
INTRINSICS = Intrinsics(FOCAL_LENGTH, FOCAL_LENGTH, (WIDTH - 1) / 2, (HEIGHT - 1) / 2)
PERSON = ScriptedObject("person", 100)
BALL = ScriptedObject("ball", 100, width=30, height=30, detection_score=0)


def move_to(scripted, y, depth):
    """Return `scripted` at the pixel of the lateral position `y` (meters)."""
    return replace(scripted, x=WIDTH / 2 - FOCAL_LENGTH * y / depth)


class ScriptedCamera(ScriptRunner):
    """Feeds frames with depth and pose, in which any argument of `Tracker.update` can be replaced."""

    def run_rgbd_frame(self, scripted=None, depth=3.0, *, stamp_error=0.0, has_arrival=False, **arguments):
        self.stamp += 1 / self._frame_rate
        depth_image = np.full((HEIGHT, WIDTH), WALL_DEPTH)
        if scripted:
            x0, y0, x1, y1 = scripted.box.astype(int)
            depth_image[y0:y1, x0:x1] = depth
        defaults = {
            "image": self.networks.render_image([scripted] if scripted else []),
            "stamp": self.stamp + stamp_error,
            "arrival_time": self.stamp if has_arrival else None,
            "depth": depth_image,
            "intrinsics": INTRINSICS,
            "camera_pose": create_pose(),
        }
        return self.tracker.update(**defaults | arguments)

    def select_rgbd_object(self, scripted, depth=3.0, **arguments):
        """Select `scripted` by its box, follow it for 10 frames, and return its ID."""
        for _ in range(3):
            self.run_rgbd_frame(scripted, depth, **arguments)
        track_id = self.tracker.follow(box=scripted.xywh)
        for _ in range(10):
            self.run_rgbd_frame(scripted, depth, **arguments)
        return track_id

"""One node with two cameras and `enable_camera_handover`."""

from contextlib import ExitStack

import numpy as np
from geometry_msgs.msg import PoseStamped
from ros.camera_messages import create_camera_info, create_depth_message
from ros.harness import (
    UTT,
    NodeTestClient,
    call_service,
    compute_max_iou,
    create_next_header,
    format_node_arguments,
    get_tracked_objects,
    get_xywh,
    open_publisher,
    spin_until,
    start_process,
    subscribe_to_topic,
)
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from utt_ros.msg import TargetStatus
from utt_ros.ros.outputs.messages import create_box_message
from utt_ros.srv import SaveTarget

MAX_HANDOVER_FRAME_COUNT = 10  # one second


class CameraClient(NodeTestClient):
    def __init__(self, node, name, stack):
        super().__init__(node, "/pair", f"{name}/image", name)
        self._name = name
        self._camera_info_publisher = stack.enter_context(
            open_publisher(node, CameraInfo, f"/pair/{name}/camera_info")
        )
        self._depth_publisher = stack.enter_context(open_publisher(node, Image, f"/pair/{name}/depth"))
        stack.enter_context(self.open_camera())

    def publish_rgbd_frame(self, image, stamp):
        header, (height, width) = Header(stamp=stamp, frame_id=self._name), image.shape[:2]
        self._camera_info_publisher.publish(create_camera_info(width, height, 600, header=header))
        self._depth_publisher.publish(
            create_depth_message(np.full((height // 8, width // 8), 3000, np.uint16), header)
        )
        return self.wait_for_result(self.publish_image(image, header))


def test_target_moves_to_second_camera_under_one_id(ros, frames, tmp_path):
    arguments = format_node_arguments(
        "/pair",
        cameras="[front, side]",
        enable_camera_handover="true",
        gallery_directory=tmp_path,
        detector="none",  # keyframes are slow, and do not affect a handover
    )
    scene, blank_image = frames[0], np.full_like(frames[0], 120)
    with ExitStack() as stack:
        process = stack.enter_context(start_process(*UTT, *arguments))
        process.wait_for_output("ready for images on /pair/side")
        front, side = (CameraClient(ros, name, stack) for name in ("front", "side"))
        shared_client = NodeTestClient(ros, "/pair")
        statuses = stack.enter_context(subscribe_to_topic(ros, TargetStatus, "/pair/utt/target_status"))
        poses = stack.enter_context(subscribe_to_topic(ros, PoseStamped, "/pair/utt/target_pose"))

        def publish_frames(count, front_image, side_image):
            stamps = [create_next_header().stamp for _ in range(count)]
            return [
                (front.publish_rgbd_frame(front_image, stamp), side.publish_rgbd_frame(side_image, stamp))
                for stamp in stamps
            ][-1]

        publish_frames(2, scene, blank_image)
        assert (
            "a box needs a camera"
            in shared_client.select_target(box=create_box_message((9, 9, 50, 50))).message
        )
        assert "side: no track in view has the ID 999" in shared_client.select_target(track_id=999).message
        track_id = shared_client.select_target(nearest=True).track_id
        for _ in range(8):
            front.publish_rgbd_frame(scene, create_next_header().stamp)
        front_result, side_result = publish_frames(1, scene, blank_image)
        expected_box = get_xywh(get_tracked_objects(front_result)[track_id])
        assert (side_result.selected_id, get_tracked_objects(side_result)) == (track_id, {})

        front_result, side_result = publish_frames(MAX_HANDOVER_FRAME_COUNT, blank_image, scene)
        assert (front_result.selected_id, get_tracked_objects(front_result)) == (track_id, {})
        assert list(get_tracked_objects(side_result)) == [track_id]
        assert compute_max_iou(side_result, expected_box) > 0.7
        spin_until(ros, lambda: statuses[-1].header == poses[-1].header == side_result.header)
        assert (statuses[-1].state, statuses[-1].track_id) == (TargetStatus.FOLLOWING, track_id)
        frame_ids = [pose.header.frame_id for pose in poses]
        assert (frame_ids[0], frame_ids) == ("front", sorted(frame_ids))
        assert (
            call_service(ros, SaveTarget, "/pair/utt/save_target", target_name="worker").track_id == track_id
        )

        assert shared_client.select_target(perceive=True).success
        assert [result.selected_id for result in publish_frames(1, blank_image, scene)] == [0, 0]

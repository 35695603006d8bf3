"""Drive a simulated robot with examples/follower.py, through the real node over DDS, for two minutes.

Simulated time advances by one period for each processed frame, so a slow computer drops no frames. The wheels
obey each command one period after its image, as if that were the latency. The exit status is 1 if the robot
leaves `DISTANCE_RANGE`, hits the pillar, drives after another person or stops too late.

The target walks at about 0.5 m/s and steps behind a pillar twice, and two others cross in front four times.
The people are cut from images 9483, 42102 and 326128 of COCO 2017 (Lin et al.), whose photographs are under
CC BY 2.0 and whose outlines are under CC BY 4.0.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from geometry_msgs.msg import Twist
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from simulated_room import (
    FOCAL_LENGTH,
    HEIGHT,
    PILLAR_CENTER,
    PILLAR_RADIUS,
    WIDTH,
    CameraFrame,
    Person,
    Robot,
    render_frame,
)
from std_msgs.msg import Header

from utt_ros.boxes import Array, compute_max_iou, from_xywh
from utt_ros.drawing import draw_caption
from utt_ros.evaluation.follow import MIN_CORRECT_IOU
from utt_ros.msg import TrackedObjectArray
from utt_ros.ros.process import open_ros_node
from utt_ros.ros.transport import isolate_ros_domain

sys.path.append(str(Path(__file__).parents[1] / "test"))
from ros.camera_messages import create_camera_info, create_depth_message
from ros.harness import (
    ROOT,
    UTT,
    NodeTestClient,
    get_tracked_objects,
    get_xywh,
    open_publisher,
    spin_until,
    start_process,
)
from tracking.synthetic_scene import extract_person_cutouts

PERIOD, DURATION, SELECTION_TIME, START_STAMP = 0.1, 120.0, 1.0, 1000.0  # seconds
DISTANCE_RANGE, ROBOT_RADIUS = (1.0, 2.5), 0.25  # meters
MAX_STOP_DELAY = 0.5  # seconds
CUTOUT_INDICES, PERSON_HEIGHTS = (21, 2, 23), (1.78, 1.7, 1.8)  # the target is first; all wear dark blue
START_POSITION = (-4.0, -3.0)
# Time, x and y. The target laps the room twice at about 0.5 m/s, and steps behind the pillar on each lap.
LAP_DURATION = 60
LAPS = (
    [
        *[(0, -2.2, -3.0), (2, -2.2, -3.0), (7.5, 0.5, -3.0), (9.5, 0.5, -3.0), (11.5, 0.6, -1.4)],
        *[(14.5, 0.6, -1.4), (16.5, 0.8, -3.0), (21, 3.0, -3.0), (24, 4.0, -1.8), (30, 4.0, 1.2)],
        *[(33, 3.0, 2.3), (44, -2.8, 2.3), (47, -4.0, 1.2), (54, -4.2, -2.3), (56, -3.4, -3.0)],
    ],
    [
        *[(0, 2.0, -1.0), (6, 2.0, -4.5), (14, 5.5, -4.5), (22, 5.5, -0.3), (26, 5.2, -0.8), (29, 2.4, -1.1)],
        *[(36, 0.0, 1.5), (44, -3.5, 1.4), (52, -2.0, 0.0)],
    ],
    [
        *[
            (0, 3.0, -3.8),
            (10, 2.0, 0.0),
            (24, 3.0, 3.6),
            (37.4, 0.7, 3.6),
            (40.4, 1.0, 0.6),
            (48, -1.0, -0.6),
        ],
        *[(54, -1.0, -4.4)],
    ],
)


class Step(NamedTuple):
    """The state at one frame."""

    time: float
    distance: float  # to the target
    pillar_clearance: float
    is_stopped: bool
    is_visible: bool  # any pixel of the target
    is_tracked: bool
    is_wrong: bool  # the TRACKED box is not on the target


class RobotClient(NodeTestClient):
    """Publishes the simulated clock and camera, and receives the velocity commands."""

    def __init__(self, node: Node, stack: ExitStack) -> None:
        super().__init__(node, "")
        self._commands: list[Twist] = []
        node.create_subscription(Twist, "/cmd_vel", self._commands.append, 100)
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._info = stack.enter_context(open_publisher(node, CameraInfo, "/camera_info"))
        self._depth = stack.enter_context(open_publisher(node, Image, "/depth"))
        stack.enter_context(self.open_camera())

    def process_frame(self, frame: CameraFrame, time: float) -> tuple[TrackedObjectArray, Array]:
        """Publish `frame`, and return the node's result and the planner's velocity command."""
        header = Header(stamp=Time(seconds=START_STAMP + time).to_msg(), frame_id="optical")
        self._clock.publish(Clock(clock=header.stamp))
        self._info.publish(create_camera_info(WIDTH, HEIGHT, FOCAL_LENGTH, header=header))
        self._depth.publish(create_depth_message(frame.depth, header))
        self.results.clear()
        result = self.wait_for_result(self.publish_image(frame.image, header))
        self._commands.clear()
        spin_until(self.node, lambda: len(self._commands) >= 2)  # the first may precede the result
        return result, np.array([self._commands[-1].linear.x, self._commands[-1].angular.z])


def create_people(stills: Path) -> list[Person]:
    cutouts = list(islice(extract_person_cutouts(stills), max(CUTOUT_INDICES) + 1))
    return [
        Person(
            cutouts[index],
            height,
            np.vstack([lap, np.add(lap, (LAP_DURATION, 0, 0)), np.add(lap[:1], (DURATION, 0, 0))]),
        )
        for index, height, lap in zip(CUTOUT_INDICES, PERSON_HEIGHTS, LAPS, strict=True)
    ]


def run_simulation(client: RobotClient, people: list[Person]) -> Iterator[tuple[Step, Array]]:
    """Yield each frame's state after the selection, and its annotated image."""
    robot, command = Robot(np.array(START_POSITION), 0.0, np.zeros(2)), np.zeros(2)
    random = np.random.default_rng(0)
    for index in range(round((SELECTION_TIME + DURATION) / PERIOD)):
        time = index * PERIOD
        frame = render_frame(robot, people, time, random)
        if (
            index == round(SELECTION_TIME / PERIOD)
            and not (response := client.select_target(nearest=True)).success
        ):
            raise RuntimeError(response.message)
        result, next_command = client.process_frame(frame, time)
        if result.selected_id:
            track = get_tracked_objects(result).get(result.selected_id)
            box = from_xywh(get_xywh(track)) if track else None
            true_box = from_xywh(cv2.boundingRect(np.uint8(frame.person_indices == 0)))
            step = Step(
                time,
                np.linalg.norm(people[0].get_position(time) - robot.position),
                np.linalg.norm(PILLAR_CENTER - robot.position) - PILLAR_RADIUS - ROBOT_RADIUS,
                not robot.velocity.any(),
                true_box.any(),
                track is not None,
                track is not None and compute_max_iou(box, true_box) < MIN_CORRECT_IOU,
            )
            yield step, draw_frame(frame.image, box, robot, people, step)
        robot.apply_command(command, PERIOD)
        command = next_command


def draw_frame(image: Array, box: Array | None, robot: Robot, people: list[Person], step: Step) -> Array:
    """Return the camera's image with the target's box, beside a floor plan of the room."""
    green, gray, floor_plan = (60, 200, 60), (130, 130, 130), np.full((HEIGHT, HEIGHT, 3), 245, np.uint8)
    pixels_per_meter = HEIGHT / 12

    def convert_to_pixel(point: Array) -> list[int]:
        return (HEIGHT / 2 + point * [pixels_per_meter, -pixels_per_meter]).astype(int).tolist()

    discs = [(PILLAR_CENTER, PILLAR_RADIUS, (90, 120, 170)), (robot.position, ROBOT_RADIUS, (0, 0, 0))]
    discs += [
        (person.get_position(step.time), 0.2, gray if index else green) for index, person in enumerate(people)
    ]
    for center, radius, color in discs:
        cv2.circle(floor_plan, convert_to_pixel(center), round(radius * pixels_per_meter), color, cv2.FILLED)
    heading_point = robot.position + 0.6 * np.array([np.cos(robot.yaw), np.sin(robot.yaw)])
    cv2.line(floor_plan, convert_to_pixel(robot.position), convert_to_pixel(heading_point), (0, 0, 0), 3)
    if box is not None:
        cv2.rectangle(image, *box.astype(int).reshape(2, 2).tolist(), green, 3)
    text = f"{step.time:.0f} s  {step.distance:.1f} m  {robot.velocity[0]:.1f} m/s"
    draw_caption(floor_plan, text + ("" if step.is_tracked else "  target hidden"), (0, 0))
    return np.hstack([image, floor_plan])


def compute_stop_delays(steps: list[Step], field_name: str) -> list[float]:
    """Return how long the robot still moved in each run of frames in which `field_name` is false."""
    runs = (list(run) for value, run in groupby(steps, lambda step: getattr(step, field_name)) if not value)
    return [PERIOD * sum(not step.is_stopped for step in run) for run in runs]


def print_scores(steps: list[Step]) -> bool:
    """Print the scores, and return whether all are within their limits."""
    distances, clearance = [step.distance for step in steps], min(step.pillar_clearance for step in steps)
    wrong_count = sum(step.is_wrong for step in steps)
    print(f"distance: {min(distances):.2f} to {max(distances):.2f} m; pillar clearance: {clearance:.2f} m")
    print(f"of {len(steps)} frames: {sum(step.is_tracked for step in steps)} TRACKED, {wrong_count} wrong")
    delays = {
        field_name: compute_stop_delays(steps, field_name) for field_name in ("is_tracked", "is_visible")
    }
    for field_name, values in delays.items():
        print(f"seconds of motion in each run without {field_name}: {np.round(values, 1).tolist()}")
    is_in_range = DISTANCE_RANGE[0] <= min(distances) and max(distances) <= DISTANCE_RANGE[1]
    has_stopped_in_time = all(delay <= MAX_STOP_DELAY for values in delays.values() for delay in values)
    return is_in_range and has_stopped_in_time and clearance > 0 and not wrong_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stills", type=Path, help="COCO-format stills with people's outlines")
    parser.add_argument("--render", type=Path, help="write the run to this .mp4 file")
    args, steps = parser.parse_args(), []
    people, ros_arguments = create_people(args.stills), ("--ros-args", "-p", "use_sim_time:=true")
    isolate_ros_domain()
    with ExitStack() as stack:
        node = stack.enter_context(open_ros_node("robot"))
        stack.enter_context(start_process(sys.executable, ROOT / "examples/follower.py", *ros_arguments))
        stack.enter_context(start_process(*UTT, "node", *ros_arguments)).wait_for_output("ready for images")
        writer = cv2.VideoWriter()
        stack.callback(writer.release)
        if args.render:
            writer.open(
                str(args.render), cv2.VideoWriter.fourcc(*"mp4v"), 1 / PERIOD, (WIDTH + HEIGHT, HEIGHT)
            )
        for step, image in run_simulation(RobotClient(node, stack), people):
            steps.append(step)
            if args.render:
                writer.write(image)
    sys.exit(not print_scores(steps))


if __name__ == "__main__":
    main()

"""Subprocesses under test, and a client that communicates with a node over DDS."""

import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from utt_ros import boxes
from utt_ros.msg import TrackedObject, TrackedObjectArray
from utt_ros.ros.images import encode
from utt_ros.srv import SelectTarget

ROOT = Path(__file__).parents[2]
UTT = (sys.executable, "-m", "utt_ros.cli")
TIMEOUT_SECONDS = 60  # only a failing test waits this long
START_TIMEOUT_SECONDS = 900  # the first start downloads and compiles the networks
MATCH_DELAY_SECONDS = (
    0.3  # DDS matches the two sides of a topic independently, and reports only the local side
)
VAN_BOX = (652, 43, 72, 56)  # a parked van in the demo's video

_stamp_counter = count()


class Process(subprocess.Popen):
    """A subprocess whose stdout and stderr go to `log_file`."""

    def __init__(self, arguments, log_file, **popen_options):
        super().__init__(arguments, stdout=log_file, stderr=log_file, **popen_options)
        self._log_path = Path(log_file.name)

    @property
    def output(self):
        return self._log_path.read_text()

    def wait_for_output(self, text, timeout=START_TIMEOUT_SECONDS):
        deadline = time.monotonic() + timeout
        while True:
            is_running = self.poll() is None
            if text in self.output:
                return
            assert is_running, self.output
            assert time.monotonic() < deadline, self.output
            time.sleep(0.05)


@contextmanager
def start_process(*arguments, **popen_options):
    with NamedTemporaryFile() as log_file:
        process = Process(arguments, log_file, **popen_options)
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(TIMEOUT_SECONDS)
            finally:
                process.kill()
                print(process.output)


def format_node_arguments(namespace, *remappings, **parameters):
    """Return the arguments of `utt` that run a node in `namespace`."""
    arguments = ["node", "--ros-args"]
    for remapping in (f"__ns:={namespace}", *remappings):
        arguments += ["-r", remapping]
    for name, value in parameters.items():
        arguments += ["-p", f"{name}:={value}"]
    return arguments


@contextmanager
def start_node(namespace, *remappings, env=None, **parameters):
    """Run `utt node`, and yield its process once it is active."""
    with start_process(
        *UTT, *format_node_arguments(namespace, *remappings, **parameters), env=env
    ) as process:
        process.wait_for_output("ready for images")
        yield process


def run_utt(*arguments):
    return subprocess.run([*UTT, *arguments], capture_output=True, text=True, timeout=START_TIMEOUT_SECONDS)


def spin_until(node, condition, timeout=TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        rclpy.spin_once(node, timeout_sec=0.02)
    return result


def create_next_header():
    """Return a header stamped 0.1 s after the previous one, with more digits than a float holds."""
    seconds, tenths = divmod(next(_stamp_counter), 10)
    stamp = Time(sec=1_700_000_000 + seconds, nanosec=tenths * 100_000_000 + 12_345_677)
    return Header(stamp=stamp, frame_id="optical")


def advance_stamps(seconds):
    """Insert a gap of `seconds` before the stamp of the next `create_next_header`."""
    for _ in range(10 * seconds):
        create_next_header()


def get_tracked_objects(result):
    return {track.id: track for track in result.objects if track.state == TrackedObject.TRACKED}


def get_xywh(track):
    return track.box.x, track.box.y, track.box.width, track.box.height


def get_xyz(point):
    return point.x, point.y, point.z


def compute_max_iou(result, xywh):
    """Return the maximum IoU of `xywh` with the `TRACKED` boxes of `result`."""
    tracked_boxes = [get_xywh(track) for track in get_tracked_objects(result).values()] or [(0, 0, 0, 0)]
    return boxes.compute_iou(boxes.from_xywh(tracked_boxes), boxes.from_xywh([xywh])).max()


def call_service(node, service_type, service_name, **fields):
    client = node.create_client(service_type, service_name)
    try:
        return send_request(node, client, service_type.Request(**fields))
    finally:
        node.destroy_client(client)


def send_request(node, client, request):
    assert client.wait_for_service(TIMEOUT_SECONDS)
    future = client.call_async(request)
    spin_until(node, future.done)
    return future.result()


@contextmanager
def open_publisher(node, message_type, topic, reliability=ReliabilityPolicy.RELIABLE, **qos):
    """Yield a new publisher once the only subscription to `topic` has matched its reliability."""
    publisher = node.create_publisher(
        message_type, topic, QoSProfile(depth=1, reliability=reliability, **qos)
    )

    def is_matched():
        reliabilities = [
            endpoint.qos_profile.reliability for endpoint in node.get_subscriptions_info_by_topic(topic)
        ]
        return reliabilities == [reliability] and publisher.get_subscription_count()

    try:
        spin_until(node, is_matched)
        yield publisher
    finally:
        node.destroy_publisher(publisher)


@contextmanager
def subscribe_to_topic(node, message_type, topic):
    """Yield a list that collects the messages of `topic` while `node` spins."""
    messages = []
    subscription = node.create_subscription(message_type, topic, messages.append, 100)
    try:
        spin_until(node, lambda: node.count_publishers(topic))
        yield messages
    finally:
        node.destroy_subscription(subscription)


class NodeTestClient:
    """Publishes images to the node in `namespace`, receives its tracks and calls its services."""

    def __init__(self, node, namespace, topic="image", camera=""):
        self.node, self.topic, self.results = node, f"{namespace}/{topic}", []
        self._publisher, self._node_name, self._component = (
            None,
            f"{namespace}/utt",
            f"camera {camera}".strip(),
        )
        output_prefix = f"{self._node_name}/{camera}".rstrip("/")
        self._tracks_topic = f"{output_prefix}/tracks"
        node.create_subscription(TrackedObjectArray, self._tracks_topic, self.results.append, 100)
        self._select_client = node.create_client(SelectTarget, f"{output_prefix}/select_target")

    @contextmanager
    def open_camera(self, message_type=Image, reliability=ReliabilityPolicy.RELIABLE):
        """Create the image publisher, for the duration of the context."""
        topic = self.topic if message_type is Image else f"{self.topic}/compressed"
        with open_publisher(self.node, message_type, topic, reliability) as self._publisher:
            spin_until(self.node, lambda: self.node.count_publishers(self._tracks_topic))
            time.sleep(MATCH_DELAY_SECONDS)
            yield

    def publish_image(self, image, header=None):
        """Publish an array or a message, by default under the next stamp, and return its header."""
        message = image if hasattr(image, "header") else encode(image, Header())
        message.header = header or create_next_header()
        self._publisher.publish(message)
        return message.header

    def publish(self, message):
        self._publisher.publish(message)

    def wait_for_result(self, header):
        return spin_until(self.node, lambda: [result for result in self.results if result.header == header])[
            0
        ]

    def wait_for_message(self, messages, result):
        """Return the element of `messages` that has the stamp of `result`, once it has arrived."""
        stamp = result.header.stamp
        return spin_until(
            self.node, lambda: [message for message in messages if message.header.stamp == stamp]
        )[0]

    def publish_images(self, *images):
        """Publish each image after the previous one's result, and return the last result."""
        return [self.wait_for_result(self.publish_image(image)) for image in images][-1]

    def select_target(self, **fields):
        return send_request(self.node, self._select_client, SelectTarget.Request(**fields))

    def set_parameters(self, **values):
        """Set parameters atomically. Return the reason for a refusal, or an empty string."""
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        service = f"{self._node_name}/set_parameters_atomically"
        result = call_service(self.node, SetParametersAtomically, service, parameters=parameters).result
        assert result.successful != bool(result.reason)
        return result.reason

    def wait_for_diagnostic_status(self, predicate=bool, component=None):
        """Return the next status of this camera, or of `component`, that satisfies `predicate`."""
        with subscribe_to_topic(self.node, DiagnosticArray, "/diagnostics") as reports:
            name = f"{self._node_name[1:]}: {component or self._component}"
            return spin_until(self.node, lambda: list(filter(predicate, get_statuses(reports, name))))[0]


def has_message(text):
    """Return a predicate for a diagnostic status whose message contains `text`."""
    return lambda status: text in status["message"]


def is_error(status):
    return status["level"] == DiagnosticStatus.ERROR


def get_statuses(reports, name):
    return [
        {"level": status.level, "message": status.message, **{pair.key: pair.value for pair in status.values}}
        for report in reports
        for status in report.status
        if status.name == name
    ]

"""Checks of a camera's topic, rate, encoding, calibration, depth and TF."""

from collections.abc import Iterator

from utt_ros.doctor.finding import Finding, Status
from utt_ros.ros.statistics import WarningCause
from utt_ros.ros.tools.camera_probe import CameraObservation, CameraSettings
from utt_ros.ros.transport import TRANSPORT_ADVICE

_MIN_RATE = 2.0  # Hz; the shipped planner settings stop the robot after 0.5 s without a pose
_RECOMMENDED_RATE = 9.0  # Hz; a 10 Hz camera, less the error of counting for a few seconds
_MIN_VALID_FRACTION = 0.75  # of the frames; with fewer, a planner's input is intermittent


def check_camera(settings: CameraSettings, observation: CameraObservation) -> Iterator[Finding]:
    """Yield the findings for `observation`, omitting any check that depends on a failed one."""
    yield _check_topic(settings, observation)
    if observation.received_count:
        yield _check_rate(observation)
        yield _check_encoding(observation)
    if observation.geometries:
        yield (calibration := _check_calibration(settings, observation))
        if calibration.status == Status.OK:
            yield _check_depth(settings, observation)
            yield _check_transforms(settings, observation)


def _check_topic(settings: CameraSettings, observation: CameraObservation) -> Finding:
    warning = _get_warnings(
        observation, WarningCause.MULTIPLE_CAMERAS, WarningCause.MULTIPLE_PUBLISHERS, WarningCause.NO_KEYFRAME
    )
    if observation.received_count and warning:
        return Finding("Image topic", Status.WARN, warning, "publish one camera on each topic")
    if observation.received_count:
        return Finding("Image topic", Status.OK, settings.image)
    if observation.has_publisher:
        detail = warning or f"{settings.image} has a publisher, but no image arrives"
        return Finding("Image topic", Status.FAIL, detail, f"check the camera, or {TRANSPORT_ADVICE}")
    remedy = (
        f"set --image to one of {', '.join(observation.image_topics)}"
        if observation.image_topics
        else "start the camera's driver, in the same ROS_DOMAIN_ID"
    )
    return Finding("Image topic", Status.FAIL, f"nothing publishes {settings.image}", remedy)


def _check_rate(observation: CameraObservation) -> Finding:
    rate = observation.received_count / observation.duration
    loss_warning = _get_warnings(observation, WarningCause.TRANSPORT_LOSS)
    if rate >= _RECOMMENDED_RATE and not loss_warning:
        return Finding("Image rate", Status.OK, f"{rate:.1f} Hz")
    remedy = loss_warning or f"raise the camera's rate to 10 Hz or more, or {TRANSPORT_ADVICE}"
    return Finding("Image rate", Status.FAIL if rate < _MIN_RATE else Status.WARN, f"{rate:.1f} Hz", remedy)


def _check_encoding(observation: CameraObservation) -> Finding:
    if observation.decode_error or observation.image_size is None:
        status = Status.WARN if observation.geometries else Status.FAIL
        detail = observation.decode_error or "no image was decoded"
        return Finding("Encoding", status, detail, "publish an encoding that docs/cameras.md lists")
    return Finding("Encoding", Status.OK, "{}, {}x{}".format(observation.encoding, *observation.image_size))


def _check_calibration(settings: CameraSettings, observation: CameraObservation) -> Finding:
    if intrinsics := observation.geometries[-1].intrinsics:
        return Finding("Calibration", Status.OK, f"fx {intrinsics.fx:.0f}, fy {intrinsics.fy:.0f} pixels")
    warning = _get_warnings(observation, WarningCause.INVALID_CALIBRATION)
    detail = warning or f"no message on {settings.camera_info}"
    return Finding(
        "Calibration", Status.FAIL, detail, "calibrate the camera, and set --camera-info to its topic"
    )


def _check_depth(settings: CameraSettings, observation: CameraObservation) -> Finding:
    if not observation.has_depth_publisher and settings.ground_frame:
        return Finding("Depth", Status.SKIP, "ranges come from ground_frame")
    if not observation.has_depth_publisher:
        detail = f"nothing publishes {settings.depth}, so the target has a direction but no range"
        return Finding(
            "Depth",
            Status.WARN,
            detail,
            "set --depth to a topic aligned with the image, or set --ground-frame",
        )
    fraction = observation.depth_count / len(observation.geometries)
    detail = f"{fraction:.0%} of images have depth"
    if fraction >= _MIN_VALID_FRACTION:
        return Finding("Depth", Status.OK, detail)
    cause = _get_warnings(
        observation, WarningCause.INVALID_DEPTH, WarningCause.DEPTH_OUT_OF_RANGE, WarningCause.BODY_FRAME_AXES
    )
    remedy = "make the camera's driver align depth with the image, and synchronize the two"
    return Finding("Depth", Status.FAIL, f"{detail}: {cause or observation.pairing_error}", remedy)


def _check_transforms(settings: CameraSettings, observation: CameraObservation) -> Finding:
    warning = _get_warnings(
        observation,
        WarningCause.NO_FIXED_FRAME_POSE,
        WarningCause.NO_GROUND_PLANE,
        WarningCause.BODY_FRAME_AXES,
        WarningCause.BODY_FRAME_NAME,
    )
    frames = " and ".join(filter(None, (settings.fixed_frame, settings.ground_frame)))
    if not frames:
        status = Status.WARN if warning else Status.SKIP
        return Finding("TF", status, warning or "neither --fixed-frame nor --ground-frame is given")
    fraction = sum(
        (geometry.camera_pose is not None or not settings.fixed_frame)
        and (geometry.ground_plane is not None or not settings.ground_frame)
        for geometry in observation.geometries
    ) / len(observation.geometries)
    detail = f"{fraction:.0%} of images have a pose in {frames}"
    if fraction >= _MIN_VALID_FRACTION:
        return Finding("TF", Status.OK, detail)
    remedy = f"publish TF from {frames} to the camera's optical frame, on the camera's clock"
    return Finding("TF", Status.FAIL, f"{detail}: {warning}", remedy)


def _get_warnings(observation: CameraObservation, *causes: WarningCause) -> str:
    return "; ".join(observation.warnings[cause] for cause in causes if cause in observation.warnings)

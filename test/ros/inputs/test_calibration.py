import math

import pytest
from ros.camera_messages import create_camera_info
from sensor_msgs.msg import CameraInfo, RegionOfInterest

from utt_ros.errors import UttError
from utt_ros.ros.inputs.calibration import parse_intrinsics
from utt_ros.tracking import Intrinsics

ROI = RegionOfInterest(x_offset=100, y_offset=60, width=400, height=200)
DISTORTION = [0.1, -0.2, 0.0, 0.0, 0.05]
PROJECTION = [400.0, 0.0, 300.0, 0.0, 0.0, 410.0, 200.0, 0.0, 0.0, 0.0, 1.0, 0.0]


@pytest.mark.parametrize(
    ("fields", "size", "expected"),
    [
        ({"d": [0.0] * 5}, (640, 480), Intrinsics(500, 500, 320, 240)),
        ({}, (320, 240), Intrinsics(250, 250, 160, 120)),
        ({"binning_x": 2, "binning_y": 1}, (320, 480), Intrinsics(250, 500, 160, 240)),
        ({"roi": ROI}, (400, 200), Intrinsics(500, 500, 220, 180)),
        ({"roi": ROI, "binning_x": 2, "binning_y": 2}, (200, 100), Intrinsics(250, 250, 110, 90)),
        ({"d": DISTORTION, "p": PROJECTION}, (640, 480), Intrinsics(500, 500, 320, 240, tuple(DISTORTION))),
        (
            {"d": [0.0] * 4, "distortion_model": "equidistant"},
            (640, 480),
            Intrinsics(500, 500, 320, 240, fisheye=True),
        ),
    ],
)
def test_intrinsics_are_scaled_to_image_pixels(fields, size, expected):
    assert (
        parse_intrinsics(create_camera_info(640, 480, 500, **fields), *size, is_rectified=False) == expected
    )


def test_rectified_image_uses_projection_without_distortion():
    camera_info = create_camera_info(640, 480, 500, d=DISTORTION, p=PROJECTION)
    assert parse_intrinsics(camera_info, 640, 480, is_rectified=True) == Intrinsics(400, 410, 300, 200)


@pytest.mark.parametrize(
    ("camera_info", "reason"),
    [
        (CameraInfo(width=640, height=480), "calibrate"),
        (create_camera_info(640, 480, math.nan), "calibrate"),
        (create_camera_info(640, 480, 0.004), "calibrate"),  # in meters
        (
            create_camera_info(640, 480, 500, k=[500.0, 0.0, 0.0, 0.0, 500.0, 0.0, 0.0, 0.0, 1.0]),
            "principal point 0, 0",
        ),
        (create_camera_info(640, 480, 500, roi=RegionOfInterest(x_offset=9000)), "roi"),
        (create_camera_info(640, 480, 500, d=[1e30] * 5), "distortion"),
        (
            create_camera_info(640, 480, 277, k=create_camera_info(320, 240, 277).k),
            "info.k .* principal point 160, 120",
        ),
        (
            create_camera_info(640, 480, 500, k=[500.0, 0.0, 320.0, 0.0, 50.0, 240.0, 0.0, 0.0, 1.0]),
            "info.k ",
        ),
        (create_camera_info(640, 480, 500, d=[-30.0, 0.0, 0.0, 0.0]), "info.d .* inverted"),
        (create_camera_info(640, 480, 500, d=DISTORTION, distortion_model="equidistant"), "info.d "),
        (create_camera_info(1280, 720, 500), "for 1280x720 images, not 640x480"),
        (create_camera_info(640, 480, 500, d=DISTORTION, distortion_model="mirror"), "mirror"),
        (create_camera_info(640, 480, 500, d=DISTORTION[:2]), "distortion"),
    ],
)
def test_invalid_calibration_is_refused(camera_info, reason):
    with pytest.raises(UttError, match=reason):
        parse_intrinsics(camera_info, 640, 480, is_rectified=False)


@pytest.mark.parametrize(
    ("model", "coefficients", "expected_count", "is_fisheye"),
    [
        ("plumb_bob", [*DISTORTION, 0.0, 0.0, 0.0], 5, False),
        ("rational_polynomial", [*DISTORTION, 0.01], 8, False),
        ("rational_polynomial", [*DISTORTION, *[0.001] * 9], 14, False),
        ("Brown Conrady", DISTORTION, 5, False),
        ("radtan", DISTORTION[:4], 4, False),
        ("equidistant", [-0.01, 0.04, -0.04, 0.007, 0.0], 4, True),
        ("kannala_brandt", [-0.01, *[0.0] * 7], 4, True),
    ],
)
def test_driver_distortion_variants_are_accepted(model, coefficients, expected_count, is_fisheye):
    camera_info = create_camera_info(640, 480, 500, d=coefficients, distortion_model=model)
    intrinsics = parse_intrinsics(camera_info, 640, 480, is_rectified=False)
    assert (intrinsics.distortion, intrinsics.fisheye) == (
        tuple([*coefficients, 0, 0][:expected_count]),
        is_fisheye,
    )

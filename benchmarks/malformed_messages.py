"""Random messages and requests, each with at least one invalid field."""

from array import array
from math import inf, nan
from random import Random
from typing import Any

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from utt_ros.ros.images import ENCODINGS
from utt_ros.ros.outputs.messages import create_box_message

MAX_UINT32 = 2**32 - 1
EXTREME_VALUES = (nan, inf, -inf, 0.0, -1.0, 1e-30, 3e38)


def create_image(random: Random, encodings: tuple[str, ...] = ENCODINGS) -> Image:
    width, height = random.randrange(8, 64), random.randrange(8, 64)
    message = Image(width=width, height=height, step=8 * width, encoding=random.choice(encodings))
    message.data = array("B", random.randbytes(8 * width * height))
    message.is_bigendian = random.randrange(256)
    invalid_values = {
        "width": random.choice(
            [0, random.randrange(1, 8), random.randrange(8 * width + 1, MAX_UINT32), MAX_UINT32]
        ),
        "height": random.choice([0, random.randrange(1, 8), random.randrange(8193, MAX_UINT32), MAX_UINT32]),
        "step": random.choice([random.randrange(width), MAX_UINT32]),
        "encoding": random.choice(["", "bgr", "64FC9", "%s{}\n", "色" * 999]),
        "data": message.data[: random.randrange(width * height)],
    }
    for name in random.sample(sorted(invalid_values), random.choice([1, 1, 1, 2, 3])):
        setattr(message, name, invalid_values[name])
    return message


def create_compressed_image(random: Random) -> CompressedImage:
    """Return an image file that is truncated in its header, and may be followed by random bytes."""
    image_format = random.choice(["jpeg", "png", "tiff"])
    encoded = cv2.imencode(f".{image_format}", np.zeros((32, 32, 3), np.uint8))[1].tobytes()
    data = encoded[: random.randrange(40)] + random.randbytes(random.choice([0, 500]))
    return CompressedImage(
        format=random.choice([image_format, "", "16UC1; compressedDepth"]), data=array("B", data)
    )


def create_depth(random: Random, valid_message: Image) -> Image:
    """Return a copy of `valid_message` with one random field replaced."""
    message = Image(
        width=valid_message.width,
        height=valid_message.height,
        step=valid_message.step,
        encoding=valid_message.encoding,
        data=valid_message.data,
    )
    name = random.choice(["width", "height", "step", "encoding", "data"])
    setattr(message, name, getattr(create_image(random), name))
    return message


def create_camera_info(random: Random, valid_message: CameraInfo) -> CameraInfo:
    message = CameraInfo(
        width=valid_message.width,
        height=valid_message.height,
        k=valid_message.k.copy(),
        distortion_model="plumb_bob",
    )
    fault_index = random.randrange(4)
    if fault_index == 0:
        message.k[random.choice([0, 2, 4, 5])] = random.choice(EXTREME_VALUES)
    elif fault_index == 1:
        message.d = [*random.choices(EXTREME_VALUES, k=random.randrange(15)), random.choice([nan, inf, 3e38])]
    elif fault_index == 2:
        setattr(message, random.choice(["width", "height", "binning_x"]), random.randrange(MAX_UINT32))
    else:
        setattr(message.roi, random.choice(["width", "x_offset"]), random.randrange(MAX_UINT32))
    return message


def create_request(random: Random) -> dict[str, Any]:
    """Return the fields of a `SelectTarget` request that the node must reject."""
    box = [random.uniform(10, 200) for _ in range(4)]
    invalid_box = box.copy()
    invalid_box[random.randrange(4)] = random.choice([nan, inf, -inf, 3e38, -3e38])
    selectors = {
        "track_id": random.randrange(1, 9),
        "box": create_box_message(box),
        "nearest": True,
        "perceive": True,
    }
    stamp = Time(
        sec=random.choice([-1, 1]) * random.randrange(10**8, 2**31), nanosec=random.randrange(MAX_UINT32)
    )
    return random.choice(
        [
            {},
            dict(random.sample(sorted(selectors.items()), random.randrange(2, 5))),
            {"track_id": random.randrange(10**6, MAX_UINT32)},
            {"box": create_box_message(invalid_box)},
            {"box": create_box_message([*box[:2], -box[2], box[3]])},
            {"box": create_box_message([box[0] + 10**4, *box[1:]])},
            {"stamp": stamp, **dict([random.choice(list(selectors.items())[:3])])},
        ]
    )

"""Image, depth and calibration messages, created independently of the code under test."""

from array import array

import numpy as np
from message_fixtures import encode_compressed_image, encode_raw_image
from sensor_msgs.msg import CameraInfo, CompressedImage, Image


def create_raw_message(image, encoding, *, padding=0, big_endian=False):
    return Image(**vars(encode_raw_image(image, encoding, padding=padding, big_endian=big_endian)))


def create_compressed_message(image, codec):
    return CompressedImage(**vars(encode_compressed_image(image, codec)))


def create_depth_message(depth, header):
    """Create a `16UC1` message from uint16 millimeters, or a `32FC1` message from float32 meters."""
    height, width = depth.shape
    encoding = "16UC1" if depth.dtype == np.uint16 else "32FC1"
    data = array("B", depth.tobytes())
    return Image(
        header=header, height=height, width=width, encoding=encoding, step=depth.strides[0], data=data
    )


def create_camera_info(width, height, focal_length, **fields):
    """Create the calibration of a pinhole camera whose principal point is the image center."""
    k = [float(value) for value in (focal_length, 0, width / 2, 0, focal_length, height / 2, 0, 0, 1)]
    return CameraInfo(**{"width": width, "height": height, "k": k, "distortion_model": "plumb_bob", **fields})

"""Create objects with the fields of `sensor_msgs` image messages, without ROS or the decoder's tables."""

from array import array
from types import SimpleNamespace

import cv2
import numpy as np

_GENERIC_CHANNEL_ORDERS = {"UC1": "mono", "UC3": "bgr", "UC4": "bgra"}
_PADDING_VALUE = 99  # nonzero, so that padding which is decoded as pixels changes the result
# BT.601 with luma from 16 to 235.
_BGR_TO_YUV = np.array([[0.098, 0.504, 0.257], [0.439, -0.291, -0.148], [-0.071, -0.368, 0.439]])
_YUV_OFFSETS = (16, 128, 128)


def create_noise_image(height, width):
    """Return a seeded random BGR image."""
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def encode_raw_image(image, encoding, *, padding=0, big_endian=False):
    """Convert a BGR `image` to an `Image` in `encoding`, with `padding` bytes after each row."""
    if encoding in ("nv12", "nv21", "nv24"):
        return _encode_planar_yuv(image, encoding, padding)
    samples = _convert_to_samples(image, encoding)
    return pack_samples(
        samples.astype(samples.dtype.newbyteorder(">" if big_endian else "<")), encoding, padding
    )


def pack_samples(samples, encoding, padding=0):
    """Return an `Image` that contains `samples` unconverted, in their own byte order."""
    rows = _pad_rows(samples, padding)
    return SimpleNamespace(
        height=samples.shape[0],
        width=samples.shape[1],
        encoding=encoding,
        is_bigendian=int(samples.dtype.byteorder == ">"),
        step=rows.shape[1],
        data=array("B", rows.tobytes()),
    )


def encode_compressed_image(samples, codec, message_format=None):
    """Return a `CompressedImage` of `samples`. The default `message_format` is image_transport's for BGR."""
    if message_format is None:
        message_format = f"bgr8; {codec} compressed bgr8"
    return pack_compressed_data(message_format, cv2.imencode(f".{codec}", samples)[1].tobytes())


def pack_compressed_data(message_format, data):
    """Return a `CompressedImage` that contains the bytes `data`."""
    return SimpleNamespace(format=message_format, data=array("B", data))


def _pad_rows(samples, padding):
    rows = np.ascontiguousarray(samples).reshape(len(samples), -1).view(np.uint8)
    return np.pad(rows, ((0, 0), (0, padding)), constant_values=_PADDING_VALUE)


def _convert_to_samples(image, encoding):
    if encoding in ("uyvy", "yuv422", "yuyv", "yuv422_yuy2"):
        luma, chroma = _convert_to_yuv(image)
        chroma = chroma[:, ::2].reshape(luma.shape)
        return np.dstack([chroma, luma] if encoding in ("uyvy", "yuv422") else [luma, chroma])
    channel_order = _GENERIC_CHANNEL_ORDERS.get(encoding[-3:]) or encoding.rstrip("168")
    blue, green, red = np.moveaxis(image, -1, 0)
    planes = {"b": blue, "g": green, "r": red, "a": np.full_like(red, 255)}
    if channel_order == "mono":
        samples = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    elif channel_order.startswith("bayer_"):
        samples = np.empty_like(red)
        for index, channel in enumerate(channel_order[-4:]):
            photosites = np.s_[index // 2 :: 2, index % 2 :: 2]
            samples[photosites] = planes[channel][photosites]
    else:
        samples = np.dstack([planes[channel] for channel in channel_order])
    if "16" in encoding:  # the two bytes differ, so that a wrong byte order changes the result
        return samples.astype(np.uint16) * 256 + 128
    return samples


def _encode_planar_yuv(image, encoding, padding):
    luma, chroma = _convert_to_yuv(image)
    message = pack_samples(luma, encoding, padding)
    if encoding == "nv24":
        chroma_rows = _pad_rows(chroma, 2 * padding)
    else:
        chroma_rows = _pad_rows(chroma[::2, ::2, :: 1 if encoding == "nv12" else -1], padding)
    message.data.frombytes(chroma_rows.tobytes())
    return message


def _convert_to_yuv(image):
    """Return the (H, W) luma plane, and the (H, W, 2) U and V planes."""
    yuv = (image @ _BGR_TO_YUV.T + _YUV_OFFSETS).round().astype(np.uint8)
    return yuv[..., 0], yuv[..., 1:]

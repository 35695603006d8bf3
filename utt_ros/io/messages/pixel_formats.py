"""The packed (non-planar) pixel formats, keyed by `sensor_msgs` encoding name."""

from typing import NamedTuple

import cv2

from utt_ros.boxes import Array


class PixelFormat(NamedTuple):
    """The memory layout of one pixel, and its color conversion."""

    channel_count: int
    sample_bytes: int
    conversion_code: int | None  # the `cv2.cvtColor` code to BGR
    width_multiple: int = 1

    def convert_samples(self, samples: Array) -> Array:
        """Convert (H, W, channels) to BGR or grey, at the same bit depth."""
        return samples if self.conversion_code is None else cv2.cvtColor(samples, self.conversion_code)


_CHANNEL_ORDERS = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, None),
    # ROS names a Bayer pattern by its first two rows, and OpenCV by the middle of its second.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
PIXEL_FORMATS = {
    f"{name}{bit_depth}": PixelFormat(channel_count, bit_depth // 8, conversion_code)
    for name, (channel_count, conversion_code) in _CHANNEL_ORDERS.items()
    for bit_depth in (8, 16)
}
PIXEL_FORMATS |= {
    f"{bit_depth}UC{_CHANNEL_ORDERS[name][0]}": PIXEL_FORMATS[f"{name}{bit_depth}"]
    for name in ("mono", "bgr", "bgra")
    for bit_depth in (8, 16)
}
PIXEL_FORMATS |= dict.fromkeys(
    ("uyvy", "yuv422"), PixelFormat(2, 1, cv2.COLOR_YUV2BGR_UYVY, width_multiple=2)
)
PIXEL_FORMATS |= dict.fromkeys(
    ("yuyv", "yuv422_yuy2"), PixelFormat(2, 1, cv2.COLOR_YUV2BGR_YUY2, width_multiple=2)
)

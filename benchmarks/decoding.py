"""Time the decoding of 1080p image messages, and of the videos named as arguments."""

import argparse
import time
from statistics import median
from timeit import repeat
from types import SimpleNamespace

import cv2
import numpy as np

from utt_ros.io.demo_clip import fetch_demo_clip
from utt_ros.io.messages import Decoder
from utt_ros.io.video import Video

WIDTH, HEIGHT = 1920, 1080
BYTES_PER_PIXEL = {"bgr8": 3, "rgb8": 3, "yuyv": 2, "nv12": 1.5, "nv24": 3, "mono16": 2}
BYTES_PER_PIXEL |= {"bayer_rggb8": 1, "bayer_rggb16": 2}


def create_messages() -> dict[str, SimpleNamespace]:
    messages = {}
    for encoding, pixel_size in BYTES_PER_PIXEL.items():
        step = int(pixel_size * WIDTH)
        data = np.random.default_rng(0).bytes(step * HEIGHT)
        messages[encoding] = SimpleNamespace(
            width=WIDTH, height=HEIGHT, encoding=encoding, is_bigendian=0, step=step, data=data
        )
    image = cv2.resize(next(Video(fetch_demo_clip()).read_frames())[2], (WIDTH, HEIGHT))
    return messages | {"JPEG": SimpleNamespace(format="jpeg", data=cv2.imencode(".jpg", image)[1].tobytes())}


def measure_decoding_ms(message: SimpleNamespace) -> float:
    decoder = Decoder()
    return 1000 * median(repeat(lambda: decoder(message), number=1, repeat=40))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", metavar="VIDEO")
    args = parser.parse_args()
    for name, message in create_messages().items():
        print(f"{name}: {measure_decoding_ms(message):.2f} ms")
    for path in args.videos:
        start_time = time.perf_counter()
        frame_count = sum(1 for _ in Video(path).read_frames())
        print(f"{path}: {1000 * (time.perf_counter() - start_time) / frame_count:.1f} ms a frame")


if __name__ == "__main__":
    main()

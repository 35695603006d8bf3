"""Detection of corrupt JPEG data, and tolerance of the deviations that webcams produce."""

import struct

import cv2
import numpy as np
import pytest
from message_fixtures import create_noise_image, pack_compressed_data

from utt_ros.io.messages import FrameError, decode

END_MARKER = b"\xff\xd9"
JPEG_CORRUPTIONS = {
    "missing_bytes": lambda data, index: data[:index] + data[index + 1024 :],
    "zeroed_bytes": lambda data, index: data[:index] + bytes(1024) + data[index + 1024 :],
    "truncated": lambda data, index: data[:index],
    "truncated_with_end_marker": lambda data, index: data[:index] + END_MARKER,
}
JPEG_QUIRKS = {
    "none": lambda data: data,
    "padding_before_end_marker": lambda data: data[:-2] + bytes(200) + END_MARKER,
    "padding_after_end_marker": lambda data: data + bytes(200),
    "padding_before_restart_marker": lambda data: data.replace(b"\xff\xd0", bytes(9) + b"\xff\xd0"),
    "padding_in_header": lambda data: data.replace(b"\xff\xdb", bytes(2) + b"\xff\xdb", 1),
    "no_end_marker": lambda data: data[:-2],
}


@pytest.fixture(scope="module", params=[0, 20], ids=["no_restart_markers", "restart_markers"])
def jpeg(request):
    image = cv2.resize(create_noise_image(30, 40), (320, 240))
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_RST_INTERVAL, request.param])[1].tobytes()


@pytest.mark.parametrize("corruption", JPEG_CORRUPTIONS)
@pytest.mark.parametrize("quirk", ["none", "padding_before_restart_marker"])
def test_corrupt_jpeg_raises(jpeg, corruption, quirk):
    for index in range(2000, len(jpeg) - 2000, len(jpeg) // 10):
        data = JPEG_CORRUPTIONS[corruption](JPEG_QUIRKS[quirk](jpeg), index)
        with pytest.raises(FrameError, match="data is a corrupt JPEG"):
            decode(pack_compressed_data("jpeg", data))


@pytest.mark.parametrize("quirk", JPEG_QUIRKS)
def test_webcam_jpeg_quirks_match_opencv_pixels(jpeg, quirk):
    expected = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    np.testing.assert_allclose(
        decode(pack_compressed_data("jpeg", JPEG_QUIRKS[quirk](jpeg))), expected, atol=1
    )


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9000, 12_000, 30_000])
def test_oversized_jpeg_header_is_rejected(jpeg, side):
    data = jpeg.replace(struct.pack(">BHH", 8, 240, 320), struct.pack(">BHH", 8, side, side), 1)
    with pytest.raises(FrameError, match=r"size .* larger than 8K"):
        decode(pack_compressed_data("jpeg", data))


def test_flat_jpeg_with_optimized_tables_is_not_a_zero_filled_gap():
    image = np.zeros((480, 640), np.uint8)
    image[-8:] = 200
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
    assert bytes(128) in data
    np.testing.assert_allclose(decode(pack_compressed_data("jpeg", data))[..., 0], image, atol=1)

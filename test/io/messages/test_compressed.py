"""Decoding of a `sensor_msgs/CompressedImage` that contains a JPEG, PNG or TIFF file."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis_settings import use_seeded_examples
from message_fixtures import (
    create_noise_image,
    encode_compressed_image,
    encode_raw_image,
    pack_compressed_data,
)

from utt_ros.io.messages import Decoder, FrameError, decode

CODECS = ["jpeg", "png", "tiff"]


@pytest.mark.parametrize("codec", CODECS)
def test_every_codec_preserves_colors(codec):
    red_image = np.full((16, 24, 3), (20, 20, 230), np.uint8)
    np.testing.assert_allclose(decode(encode_compressed_image(red_image, codec)), red_image, atol=2)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("fraction", [0, 0.001, 0.5])
def test_truncated_image_is_rejected(codec, fraction):
    data = encode_compressed_image(create_noise_image(96, 96), codec).data
    with pytest.raises(FrameError, match="data"):
        decode(pack_compressed_data("", data[: round(fraction * len(data))]))


def test_image_over_8k_is_rejected():
    with pytest.raises(FrameError, match="8K"):
        decode(encode_compressed_image(np.zeros((2, 8193), np.uint8), "png"))


@use_seeded_examples(300)
@given(st.sampled_from(CODECS), st.dictionaries(st.integers(0, 300), st.integers(0, 255), max_size=4))
def test_corrupt_image_decodes_or_raises(codec, corrupt_bytes):
    message = encode_compressed_image(create_noise_image(12, 12), codec)
    for index, value in corrupt_bytes.items():
        message.data[index] = value
    try:
        image = Decoder()(message)
    except FrameError:
        return
    assert (image.shape[2:], image.dtype) == ((3,), np.uint8)


@pytest.mark.parametrize(
    ("encoding", "message_format"),
    [
        ("bgr8", "rgb8; jpeg compressed bgr8"),
        ("bgr8", "yuv422; jpeg compressed bgr8"),
        ("rgb8", "bgr8; jpeg compressed rgb8"),
        ("bgr16", "rgba16; png compressed bgr16"),
        ("mono16", "mono16; png compressed "),
        ("mono16", "16UC1; png compressed"),
        ("mono8", "mono16; jpeg compressed mono8"),
        ("mono8", "bayer_rggb8; jpeg compressed mono8"),
        ("bayer_rggb8", "bayer_rggb8; png compressed "),
        ("bayer_grbg16", "bayer_grbg16; png compressed "),
        ("rgb8", "rgb8; tiff compressed "),
        ("rgba16", "rgba16; tiff compressed "),
        ("bgra8", "png"),
        ("mono8", ""),
    ],
)
def test_format_field_selects_pixel_format(encoding, message_format):
    raw_message = encode_raw_image(create_noise_image(8, 12), encoding)
    samples = np.frombuffer(raw_message.data, "u2" if "16" in encoding else "u1").reshape(8, 12, -1)
    codec = "tiff" if "tiff" in message_format else "png"  # lossless; `data` identifies the codec
    actual = decode(encode_compressed_image(samples, codec, message_format))
    np.testing.assert_array_equal(actual, decode(raw_message))


def test_error_names_unsupported_format_or_dtype():
    with pytest.raises(FrameError, match="h264"):
        decode(pack_compressed_data("h264", bytes(99)))
    with pytest.raises(FrameError, match="float32"):
        decode(encode_compressed_image(np.ones((8, 8), np.float32), "tiff", "32FC1; tiff compressed "))

"""Decoding of `sensor_msgs/Image`."""

import subprocess
from array import array
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis_settings import use_seeded_examples
from message_fixtures import create_noise_image, encode_raw_image, pack_samples

from utt_ros.io.messages import ENCODINGS, Decoder, FrameError, decode, decode_depth

SYSTEM_PYTHON = "/usr/bin/python3"
UINT32_SIZES = st.integers(0, 8) | st.integers(0, 2**32 - 1)


def create_zeroed_message(encoding, height, width, step, byte_count):
    return SimpleNamespace(
        encoding=encoding, height=height, width=width, step=step, is_bigendian=0, data=bytes(byte_count)
    )


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_preserves_colors(encoding):
    colors = np.array([[20, 20, 230], [20, 230, 20], [230, 20, 20]], np.uint8)
    image = decode(encode_raw_image(np.tile(colors.repeat(8, axis=0), (8, 1, 1)), encoding))
    is_mono = encoding.startswith("mono") or encoding.endswith("UC1")
    expected = np.repeat([[83], [143], [44]], 3, axis=1) if is_mono else colors
    assert image.shape == (8, 24, 3)
    np.testing.assert_allclose(image[4, 4::8], expected, atol=2)


def test_decoded_pixels_match_cv_bridge(tmp_path):
    if subprocess.run(f"{SYSTEM_PYTHON} -c 'import cv_bridge'", shell=True, capture_output=True).returncode:
        pytest.skip(f"needs cv_bridge in {SYSTEM_PYTHON}: apt install python3-cv-bridge python3-sensor-msgs")
    messages = {encoding: encode_raw_image(create_noise_image(24, 32), encoding) for encoding in ENCODINGS}
    for encoding, message in messages.items():
        message.data = array("B", np.random.default_rng(1).bytes(len(message.data)))
        (tmp_path / f"{encoding}.raw").write_bytes(message.data)
    script = Path(__file__).with_name("cv_bridge_reference.py")
    subprocess.run([SYSTEM_PYTHON, script, tmp_path, "32", "24"], check=True)
    expected = {path.stem: path.read_bytes() for path in tmp_path.glob("*.bgr")}
    assert expected.keys() >= {"rgb8", "bgra8", "rgb16", "mono8", "mono16", "yuv422"}
    assert expected.keys() >= {"bayer_grbg8", "bayer_rggb16"}
    assert [name for name, pixels in expected.items() if decode(messages[name]).tobytes() != pixels] == []


def test_padded_rows_of_odd_width_round_trip():
    message = encode_raw_image(create_noise_image(3, 5), "bgr8", padding=1)
    assert message.step == 16
    np.testing.assert_array_equal(decode(message), create_noise_image(3, 5))


@use_seeded_examples(300)
@given(st.sampled_from(ENCODINGS), st.integers(2, 6), st.integers(2, 6), st.integers(0, 9), st.booleans())
def test_pixels_are_independent_of_padding_and_byte_order(
    encoding, half_height, half_width, padding, big_endian
):
    image = create_noise_image(2 * half_height, 2 * half_width)
    message = encode_raw_image(image, encoding, padding=padding, big_endian=big_endian)
    np.testing.assert_array_equal(decode(message), decode(encode_raw_image(image, encoding)))


@pytest.mark.parametrize(("encoding", "step"), [("nv12", 18), ("nv24", 36)])
def test_planar_step_that_covers_both_planes_is_accepted(encoding, step):
    message = encode_raw_image(create_noise_image(8, 12), encoding)
    expected = decode(message)
    message.step = step
    np.testing.assert_array_equal(decode(message), expected)


@pytest.mark.parametrize(
    ("encoding", "invalid_fields", "expected_error"),
    [
        ("bgr8", {"step": 23}, "step"),
        ("mono16", {"step": 8}, "step"),
        ("bgr8", {"data": bytes(143)}, "data"),
        ("nv12", {"data": bytes(48)}, "data"),
        ("nv24", {"data": bytes(143)}, "data"),
        ("bgr8", {"width": 0}, "width"),
        ("bgr8", {"height": 0}, "height"),
        ("yuyv", {"width": 7}, "width"),
        ("nv21", {"height": 5}, "height"),
        ("bgr8", {"encoding": "32FC1"}, "encoding '32FC1'"),
        ("bgr8", {"encoding": ""}, "encoding"),
        ("bgr8", {"width": 8193}, "8K"),
        ("bgr8", {"width": 4321, "height": 4321}, "8K"),
    ],
)
def test_error_names_invalid_field(encoding, invalid_fields, expected_error):
    message = encode_raw_image(create_noise_image(6, 8), encoding)
    vars(message).update(invalid_fields)
    with pytest.raises(FrameError, match=expected_error):
        decode(message)


@pytest.mark.parametrize(
    ("height", "step", "field"), [(480, 3 * 640, "step"), (240, 640, "data")], ids=["encoding", "height"]
)
def test_more_data_than_header_declares_is_rejected(height, step, field):
    with pytest.raises(FrameError) as raised:
        decode(create_zeroed_message("mono8", height, 640, step, 480 * step))
    assert raised.value.field == field


def test_row_and_buffer_alignment_padding_is_accepted():
    assert decode(create_zeroed_message("mono8", 470, 640, 1024, 480 * 1024)).shape == (470, 640, 3)


@pytest.mark.parametrize(("height", "width"), [(4320, 8192), (7680, 4320)])
def test_8k_is_accepted_in_either_orientation(height, width):
    message = create_zeroed_message("mono8", height, width, width, height * width)
    assert decode(message).shape[:2] == (height, width)


@use_seeded_examples(600)
@given(
    st.sampled_from(ENCODINGS),
    st.integers(0, 6),
    UINT32_SIZES,
    st.integers(0, 64) | UINT32_SIZES,
    st.integers(0, 600),
)
def test_arbitrary_fields_decode_or_raise(encoding, height, width, step, byte_count):
    try:
        image = Decoder()(create_zeroed_message(encoding, height, width, step, byte_count))
    except FrameError:
        return
    assert (image.shape, image.dtype) == ((height, width, 3), np.uint8)


@pytest.mark.parametrize(("encoding", "dtype"), [("16UC1", "u2"), ("mono16", "u2"), ("32FC1", "f4")])
@pytest.mark.parametrize(("byte_order", "padding"), [("<", 0), (">", 0), ("<", 3)])
def test_depth_values_round_trip_and_are_copied_only_if_needed(encoding, dtype, byte_order, padding):
    expected = np.array([[0, 2000, 2.5], [1, 258, 65535]]).astype(dtype)
    message = pack_samples(expected.astype(byte_order + dtype), encoding, padding)
    depth = decode_depth(message)
    np.testing.assert_array_equal(depth, expected, strict=True)
    assert np.shares_memory(depth, np.asarray(message.data)) == ((byte_order, padding) == ("<", 0))


def test_color_encoding_is_rejected_as_depth():
    with pytest.raises(FrameError, match="encoding 'rgb8'"):
        decode_depth(encode_raw_image(create_noise_image(4, 4), "rgb8"))

"""Decoding of the `compressedDepth` transport."""

import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis_settings import use_seeded_examples
from message_fixtures import encode_compressed_image, pack_compressed_data
from packet_fixtures import encode_compressed_depth
from video_fixtures import create_frame

from utt_ros.io.messages import FrameError, decode_depth


@use_seeded_examples(60)
@given(
    arrays(np.uint16, array_shapes(min_dims=2, max_dims=2), elements=st.just(0) | st.integers(0, 65535)),
    st.sampled_from(["png", "rvl"]),
)
def test_compressed_depth_round_trips_millimeters(depth, codec):
    actual = decode_depth(pack_compressed_data(*encode_compressed_depth(depth, codec)))
    np.testing.assert_array_equal(actual, depth, strict=True)


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_compressed_depth_dequantizes_meters(codec):
    depth = np.array([[0.5, 2.0, 9.0], [np.nan, np.inf, 11.0]], np.float32)
    actual = decode_depth(pack_compressed_data(*encode_compressed_depth(depth, codec)))
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, [[0.5, 2.0, 9.0], [np.nan] * 3], rtol=2e-3)


def test_depth_png_without_header_is_read_and_color_is_rejected():
    depth = np.full((4, 6), 2000, np.uint16)
    actual = decode_depth(encode_compressed_image(depth, "png", "16UC1; png compressed"))
    np.testing.assert_array_equal(actual, depth)
    for codec in ("png", "jpg"):
        with pytest.raises(FrameError, match="depth"):
            decode_depth(encode_compressed_image(create_frame(1), codec, "bgr8"))


@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_truncated_compressed_depth_raises(codec):
    depth = np.random.default_rng(0).integers(0, 3, (16, 16), np.uint16) * 900
    message_format, data = encode_compressed_depth(depth, codec)
    for length in (0, 12, 15, 21, len(data) // 2):
        with pytest.raises(FrameError, match="data"):
            decode_depth(pack_compressed_data(message_format, data[:length]))


@use_seeded_examples(60)
@given(st.binary(max_size=40), st.sampled_from([3, 30_000]))
def test_arbitrary_rvl_decodes_or_raises(payload, side):
    data = bytes(12) + struct.pack("<II", side, side) + payload
    with suppress(FrameError):
        assert decode_depth(pack_compressed_data("16UC1; compressedDepth rvl", data)).shape == (3, 3)

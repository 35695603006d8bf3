"""`utt_ros.ros.images` with rclpy's message classes. test/io/messages covers the decoding itself."""

import numpy as np
import pytest
from message_fixtures import create_noise_image, encode_compressed_image, encode_raw_image
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from utt_ros.ros.images import ENCODINGS, Decoder, FrameError, decode, decode_depth, encode, encode_depth


def test_encoded_image_round_trips():
    image = create_noise_image(5, 14)[:, ::2]
    np.testing.assert_array_equal(decode(encode(image, Header())), image)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_encoded_depth_round_trips_without_copy(dtype):
    depth = np.array([[0, 2000, 2.5], [1, 258, 65535]]).astype(dtype)
    message = encode_depth(depth, Header())
    np.testing.assert_array_equal(decode_depth(message), depth, strict=True)
    assert np.shares_memory(decode_depth(message), np.asarray(message.data))


def test_rclpy_image_decodes_like_plain_fields():
    for encoding in ENCODINGS:
        fields = encode_raw_image(create_noise_image(8, 12), encoding, padding=3, big_endian=True)
        np.testing.assert_array_equal(Decoder()(Image(**vars(fields))), Decoder()(fields), encoding)


def test_rclpy_compressed_image_decodes_or_raises_when_truncated():
    image = create_noise_image(8, 12)
    message = CompressedImage(**vars(encode_compressed_image(image, "png")))
    np.testing.assert_array_equal(decode(message), image)
    message.data = message.data[:100]
    with pytest.raises(FrameError, match="data"):
        decode(message)

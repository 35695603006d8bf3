"""Decoding of live H.264 and H.265 topics."""

import numpy as np
import pytest
from message_fixtures import pack_compressed_data
from packet_fixtures import encode_video_packets
from video_fixtures import create_frame, get_frame_number

from utt_ros.io.messages import Decoder, FrameError, NoFrameError, is_video_packet

VIDEO_CODECS = ["h264", "h265"]


def decode_packets(codec, packets):
    """Return each packet's frame number, or the type of the error that it raised."""
    decoder, results = Decoder(), []
    for packet in packets:
        try:
            results.append(get_frame_number(decoder(pack_compressed_data(codec, packet))))
        except FrameError as error:
            results.append(type(error))
    return results


def encode_numbered_packets(codec):
    return encode_video_packets([create_frame(number) for number in range(1, 9)], codec)


@pytest.mark.parametrize("codec", VIDEO_CODECS)
def test_video_packets_decode_without_delay(codec):
    packets = encode_numbered_packets(codec)
    assert is_video_packet(pack_compressed_data(codec, packets[0]))
    assert not is_video_packet(pack_compressed_data("rgb8; jpeg compressed bgr8", b""))
    assert decode_packets(codec, packets) == list(range(1, 9))


@pytest.mark.parametrize("codec", VIDEO_CODECS)
def test_video_joined_midstream_starts_at_keyframe(codec):
    assert decode_packets(codec, encode_numbered_packets(codec)[2:]) == [NoFrameError] * 3 + [6, 7, 8]


@pytest.mark.parametrize("codec", VIDEO_CODECS)
def test_corrupt_video_packet_drops_frames_until_keyframe(codec):
    packets = encode_numbered_packets(codec)
    packets[2] = b"not a packet"
    assert decode_packets(codec, packets) == [1, 2, FrameError, NoFrameError, NoFrameError, 6, 7, 8]


def test_separate_parameter_sets_and_empty_messages_keep_synchronization():
    first, second, *_ = encode_numbered_packets("h264")
    slice_index = first.index(b"\0\0\1\x65")
    packets = [first[:slice_index], first[slice_index:], b"", first[:slice_index], second]
    assert decode_packets("H.264", packets) == [NoFrameError, 1, NoFrameError, NoFrameError, 2]


@pytest.mark.parametrize("codec", VIDEO_CODECS)
def test_oversized_video_is_rejected(codec):
    (packet,) = encode_video_packets([np.zeros((64, 8448, 3), np.uint8)], codec)
    with pytest.raises(FrameError, match="size 8448x64 is larger than 8K"):
        Decoder()(pack_compressed_data(codec, packet))

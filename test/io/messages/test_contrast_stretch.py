"""The conversion of 16-bit images to 8 bits by `Decoder`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis_settings import use_seeded_examples
from message_fixtures import create_noise_image, encode_compressed_image, encode_raw_image, pack_samples

from utt_ros.io.messages import ENCODINGS, Decoder, decode


def create_thermal_samples(base_level, span=600):
    """Return a horizontal ramp over `span` counts, with one dead pixel and one saturated pixel."""
    samples = np.tile(np.linspace(base_level, base_level + span, 64).astype(np.uint16), (48, 1))
    samples[0, :2] = 0, 65535
    return samples


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_full_range_image_is_not_stretched(encoding):
    message = encode_raw_image(create_noise_image(24, 32), encoding)
    np.testing.assert_array_equal(Decoder()(message), decode(message))


@pytest.mark.parametrize("bit_depth", [8, 10, 12, 14])
@pytest.mark.parametrize("encoding", ["mono16", "rgb16", "bayer_gbrg16"])
def test_reduced_bit_depth_matches_full_range_image(encoding, bit_depth):
    full_range_message = encode_raw_image(create_noise_image(24, 32), encoding)
    samples = np.frombuffer(full_range_message.data, "u2").reshape(24, 32, -1) >> 16 - bit_depth
    np.testing.assert_allclose(Decoder()(pack_samples(samples, encoding)), decode(full_range_message), atol=2)


@use_seeded_examples(300)
@given(st.integers(300, 60000), st.integers(255, 4000), st.booleans())
def test_narrow_range_is_stretched_monotonically(base_level, span, is_png):
    samples = create_thermal_samples(base_level, span)
    message = (
        encode_compressed_image(samples, "png", "mono16; png compressed ")
        if is_png
        else pack_samples(samples, "mono16")
    )
    image = Decoder()(message)[..., 0].astype(int)
    assert image[0, :2].tolist() == [0, 255]
    assert image[1, -1] - image[1, 0] >= 127
    assert np.diff(image[1]).min() >= 0


def test_levels_ignore_noise_and_are_slew_limited_after_scene_change():
    decoder, rng = Decoder(), np.random.default_rng(0)

    def decode_probe_pixel(samples):
        samples[20, 32] = 29300
        return int(decoder(pack_samples(samples, "mono16"))[20, 32, 0])

    intensities = [
        decode_probe_pixel(create_thermal_samples(29000 + rng.integers(-20, 20))) for _ in range(20)
    ]
    assert len(set(intensities)) == 1
    hot_spot_samples = create_thermal_samples(29000)
    hot_spot_samples[:8] = 33000
    intensities += [decode_probe_pixel(hot_spot_samples) for _ in range(200)]
    assert np.abs(np.diff(intensities)).max() <= 3
    assert intensities[-1] == intensities[-2] < 50


@pytest.mark.parametrize(("base_level", "span"), [(0, 0), (1, 65000), (7000, 600)])
def test_outlier_frame_does_not_affect_next_frame(base_level, span):
    decoder, message = Decoder(), pack_samples(create_thermal_samples(29000), "mono16")
    expected = decoder(message)
    decoder(pack_samples(create_thermal_samples(base_level, span), "mono16"))
    np.testing.assert_allclose(decoder(message), expected, atol=3)

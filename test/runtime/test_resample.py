import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runtime import fake_cuda, reference

from utt_ros.boxes import compute_area, from_center_size, get_center
from utt_ros.errors import UttError
from utt_ros.model.config import PADDING_INTENSITY
from utt_ros.runtime.backends.cuda.context import CudaContext
from utt_ros.runtime.backends.cuda.resampler import GpuResampler
from utt_ros.runtime.resample import CropTransform, RotatedTransform

seeded = settings(derandomize=True, deadline=None)
SIDES = st.integers(1, 2000)
BOXES = st.builds(
    lambda x, y, width, height: from_center_size(np.array([x, y]), np.array([width, height])),
    *[st.floats(-2000, 3000)] * 2,
    *[st.floats(2, 1500)] * 2,
)


@seeded
@given(BOXES, BOXES)
def test_coordinate_conversion_round_trips(target, box):
    transform = CropTransform.from_box(target, 4, 256)
    np.testing.assert_allclose(
        transform.to_source_coordinates(transform.to_crop_coordinates(box)), box, atol=0.01
    )


@seeded
@given(BOXES, st.floats(2, 6))
def test_crop_centers_target_at_nominal_size(target, context):
    box = CropTransform.from_box(target, context, 256).to_crop_coordinates(target)
    np.testing.assert_allclose(
        [*get_center(box), np.sqrt(compute_area(box))], [128, 128, 256 / context], atol=0.1
    )


@settings(seeded, max_examples=30)
@given(st.integers(120, 900), st.integers(120, 900), st.sampled_from([1, -1]))
def test_rotated_transform_maps_pixels_back_to_source(rows, columns, quarter_turns):
    image, box = (
        np.zeros((rows, columns, 3), np.uint8),
        [columns // 8, rows // 4, columns // 2, rows * 7 // 8],
    )
    image[box[1] : box[3], box[0] : box[2]] = 255
    transform = RotatedTransform(CropTransform.from_image(image, 512), quarter_turns)
    pixels = transform.crop_and_resize(image)
    assert pixels.shape == (transform.base.height, transform.base.width, 3)
    y, x = np.nonzero(pixels[..., 0] > 180)
    actual = transform.to_source_coordinates(np.array([[x.min(), y.min(), x.max() + 1, y.max() + 1]]))
    np.testing.assert_allclose(
        actual[0], box, atol=1 + 1.5 / (transform.base.scale * transform.reduction.scale)
    )


@seeded
@given(SIDES, SIDES)
def test_image_of_any_shape_fits_transform(rows, columns):
    image = np.zeros((rows, columns, 3), np.uint8)
    transform = CropTransform.from_image(image, 512)
    assert transform.crop_and_resize(image).shape == (transform.height, transform.width, 3)
    assert transform.height % 32 == transform.width % 32 == 0
    spare = [0, 0, transform.width, transform.height] - transform.to_crop_coordinates(
        np.float32([0, 0, columns, rows])
    )
    assert spare.min() > -0.01
    assert spare[2:].min() < 0.01


@seeded
@given(BOXES, st.integers(1, 300), st.integers(1, 300))
def test_crop_contains_only_image_or_padding(target, rows, columns):
    transform = CropTransform.from_box(target, 4, 64)
    crop = transform.crop_and_resize(np.full((rows, columns, 3), 255, np.uint8))
    assert crop.shape == (64, 64, 3)
    x0, y0, x1, y1 = transform.to_crop_coordinates(np.float32([0, 0, columns, rows]))
    y, x = np.mgrid[:64, :64] + 0.5
    depth = np.minimum.reduce([x - x0, x1 - x, y - y0, y1 - y]) / max(
        transform.scale, 1
    )  # pixels inside the image
    assert (crop[depth > 2] == 255).all()
    assert (crop[depth < -2] == PADDING_INTENSITY).all()


@seeded
@given(st.integers(0, 500), st.integers(0, 300), st.integers(10, 400), st.floats(0.01, 1))
def test_resized_pixels_match_converted_box(x, y, side, zoom):
    image = np.full((720, 960, 3), PADDING_INTENSITY, np.uint8)
    image[y : y + side, x : x + side] = 255
    box = np.float32([x, y, x + side, y + side])
    transform = CropTransform.from_box(box + side / 7, 2 + 4 * zoom, 128)
    mass = transform.crop_and_resize(image)[..., 0] - float(PADDING_INTENSITY)
    middle = [(mass * (axis + 0.5)).sum() / mass.sum() for axis in np.mgrid[:128, :128][::-1]]
    np.testing.assert_allclose(middle, get_center(transform.to_crop_coordinates(box)), atol=0.35)


@pytest.fixture(scope="module")
def resampler():
    with pytest.MonkeyPatch.context() as patch:
        fake_cuda.install_fake(patch)
        yield GpuResampler(CudaContext())


def create_noise(rows, columns, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (rows, columns, 3), np.uint8)


@seeded
@given(st.sampled_from([(8, 8), (9, 700), (241, 323), (720, 960)]), st.floats(-0.5, 1.5), st.floats(0, 7))
def test_gpu_crop_matches_cpu_crop(resampler, shape, position, log_side):
    image = create_noise(*shape)
    box = from_center_size(position * np.array(shape[::-1]), np.exp([log_side, log_side]))
    for transform in (CropTransform.from_box(box, 4, 64), CropTransform.from_image(image, 128)):
        reference.assert_same_crop(resampler, transform, image)


def test_overwritten_array_is_uploaded_again(resampler):
    image = create_noise(48, 64)
    for seed in (1, 2):
        image[:] = create_noise(48, 64, seed)[..., ::-1]
        reference.assert_same_crop(resampler, CropTransform.from_image(image, 64), image)


def test_source_shapes_beyond_limit_capture_no_graph(resampler):
    context = CudaContext()
    resampler = GpuResampler(context)
    for row_count in range(20, 32):
        image = create_noise(row_count, 40)
        reference.assert_same_crop(resampler, CropTransform.from_image(image, 64), image)
    assert len(context._graphs) == 8


def test_incorrect_gpu_resize_raises_on_every_call(resampler, monkeypatch):
    monkeypatch.setattr(fake_cuda.Graph, "replay", lambda _: None)
    image = create_noise(50, 70)
    for _ in range(2):
        with pytest.raises(UttError, match="differs from the CPU reference"):
            resampler(CropTransform.from_image(image, 64), image)

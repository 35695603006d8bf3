"""SOT samples: a reference crop and a search crop around one object."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from utt_ros.boxes import (
    Array,
    Image,
    clip_boxes,
    compute_area,
    from_center_size,
    from_xywh,
    get_center,
    get_size,
    transform_boxes,
)
from utt_ros.errors import UttError
from utt_ros.model.config import PADDING_INTENSITY, ModelConfig
from utt_ros.training import augment
from utt_ros.training.canvas import MIN_VISIBILITY
from utt_ros.training.cutouts import Cutout, CutoutSampler
from utt_ros.training.pair_sampler import FramePair, LabelledImage, PairSampler

MAX_FRAME_GAP = 200  # frames, as in the paper
_ABSENT_PROBABILITY = 0.1  # that the search crop is from another sequence, or omits the pasted target
_DISPLACED_PROBABILITY = 0.07  # that the second crop is of a random position in the target's own scene
_OCCLUDER_PROBABILITY = 0.14  # that a patch of another image covers part or all of the target
_FULL_OCCLUSION_PROBABILITY = 0.35
_LOW_RESOLUTION_PROBABILITY, _LOW_RESOLUTION_FACTORS = 0.08, (2.0, 5.0)  # both crops, as of a tiny target
_ROTATION_PROBABILITY, _ROTATION_STD = 0.15, 1.0  # of a pasted target between the crops; radians
_BACKGROUND_PROBABILITY = 0.7  # that a still's padding in the search crop is filled
_MAX_FILLED_FRACTION = 0.6  # of the crop that the still covers; a larger still has distractors of its own
_MIN_IN_CROP_FRACTION = 0.3  # of a displaced target's area, under which it is absent
_CLUTTER_PROBABILITY = 0.4  # that a distractor or an occluder is pasted in
_CUTOUT_PROBABILITY = 0.2  # that the target is a pasted cutout
_PART_PROBABILITY = 0.25  # that the target in a still image is a part of an object
_BOX_BIAS_PROBABILITY = 0.4  # that both boxes are looser or tighter, to simulate a user's bias
_MIN_TARGET_SIZE = 16.0  # pixels: the square root of a target's area; halved for video
# Pixels; sampling weight grows with size up to this, as larger objects have more detail.
_MAX_WEIGHTED_SIZE = 80
_MIN_REFERENCE_SIDE, _MIN_SEARCH_SIDE = 4, 2  # pixels; a thinner box is degenerate
_MIN_SELECTION_VISIBILITY = 0.5  # the visible fraction at which a user could select a target
_NOMINAL_SIZE_FRACTION = 0.2  # of a still image's side; larger objects are sampled less often
_MAX_ATTEMPTS = 200  # consecutive frames without a target, after which the data set is rejected


class SotPair(NamedTuple):
    """Arrays for one pair. The loader stacks them into tensors with a leading batch axis."""

    images: Any  # (2, S, S, 3): reference and search
    boxes: Any  # (2, 4)
    is_present: Any  # (): the target is in the search crop
    previous_box: Any  # (4,): the tracker's simulated previous estimate
    noisy_box: Any  # (4,): a proposal near the ground truth


class _CropPair(NamedTuple):
    images: list[Image]
    boxes: list[Array]
    is_present: bool


def sample_sot_pair(
    sampler: PairSampler, cutout_sampler: CutoutSampler | None, config: ModelConfig, rng: Generator
) -> SotPair:
    """Sample one pair. A still image becomes a pair through two augmentations."""
    crops = _sample_sequence_crops(sampler, config, rng)
    if cutout_sampler is not None and rng.random() < _CUTOUT_PROBABILITY:
        crops = _paste_cutout_target(crops, cutout_sampler, config, rng)
    elif rng.random() < _CLUTTER_PROBABILITY:
        _add_clutter(sampler, cutout_sampler, rng, crops.images[1], crops.boxes[1])
    if rng.random() < _OCCLUDER_PROBABILITY:
        crops = _add_occluder(crops, sampler, rng)
    (reference_box, search_box), colour_transform = crops.boxes, augment.sample_colour_transform(rng)
    if rng.random() < _BOX_BIAS_PROBABILITY:
        size_bias = np.exp(rng.normal(0.03, [0.14, 0.09]))
        reference_box, search_box = (
            clip_boxes(from_center_size(get_center(box), get_size(box) * size_bias), *[config.crop_size] * 2)
            for box in crops.boxes
        )
    reference, search = crops.images
    if rng.random() < _LOW_RESOLUTION_PROBABILITY:
        factor = rng.uniform(*_LOW_RESOLUTION_FACTORS)
        reference, search = (augment.reduce_resolution(image, factor) for image in crops.images)
    images = [
        augment.apply_photometric_augmentation(rng, reference, colour_transform, 0.5),
        augment.apply_photometric_augmentation(rng, search, colour_transform, 1.0),
    ]
    return SotPair(
        images=np.stack(images),
        boxes=np.stack([augment.jitter_boxes(rng, reference_box, 0.015), search_box]),
        is_present=np.bool_(crops.is_present),
        previous_box=from_center_size(
            np.full(2, config.crop_size / 2), get_size(augment.jitter_boxes(rng, search_box, 0.15))
        ),
        noisy_box=augment.jitter_boxes(rng, search_box, rng.uniform(0.03, 0.25)),
    )


def _sample_sequence_crops(sampler: PairSampler, config: ModelConfig, rng: Generator) -> _CropPair:
    pair, row = _sample_target(sampler, rng)
    box = pair.reference.boxes[row]
    search_box = _find_visible_box(pair.search, pair.reference.labels.ids[row])
    if pair.is_still and rng.random() < _PART_PROBABILITY:
        box = search_box = _sample_part_box(rng, box, pair.reference.labels.person[row])
    search = pair.search.image
    context_box = box if search_box is None else search_box
    is_present = search_box is not None
    if rng.random() < _ABSENT_PROBABILITY:
        other_pair, other_row = _sample_target(sampler, rng)
        if other_pair.sequence.name != pair.sequence.name:
            search = other_pair.reference.image
            context_box = other_pair.reference.boxes[other_row]
            is_present = False
            if rng.random() < 0.5:  # background alone, such as sand, must not match either
                context_box = _sample_random_box(rng, search, get_size(box))
    flip, deformation = bool(rng.random() < 0.5), 1.0 if pair.is_still else 0.4
    reference_crop, reference_affine = _sample_crop(
        rng, config, pair.reference.image, box, flip, displacement=0.25, deformation=0.3
    )
    flip ^= bool(rng.random() < 0.15 * deformation)
    is_displaced = is_present and rng.random() < _DISPLACED_PROBABILITY
    region = _sample_random_box(rng, search, get_size(context_box)) if is_displaced else context_box
    search_crop, search_affine = _sample_crop(
        rng, config, search, region, flip, displacement=1.0, deformation=deformation
    )
    if pair.is_still and rng.random() < _BACKGROUND_PROBABILITY:
        _fill_padding(
            search_crop, transform_boxes(from_xywh([0, 0, *search.shape[1::-1]]), search_affine), sampler, rng
        )
    crop_size, target_box = config.crop_size, transform_boxes(context_box, search_affine)
    if compute_area(clip_boxes(target_box, crop_size, crop_size)) < _MIN_IN_CROP_FRACTION * compute_area(
        target_box
    ):
        target_box, is_present = transform_boxes(region, search_affine), False
    boxes = [
        clip_boxes(crop_box, crop_size, crop_size)
        for crop_box in (transform_boxes(box, reference_affine), target_box)
    ]
    return _CropPair([reference_crop, search_crop], boxes, is_present)


def _fill_padding(crop: Image, image_box: Array, sampler: PairSampler, rng: Generator) -> None:
    """Replace the padding around `image_box` with another image, whose objects are then distractors."""
    if compute_area(clip_boxes(image_box, *crop.shape[1::-1])) < _MAX_FILLED_FRACTION * crop[..., 0].size:
        background = cv2.resize(sampler.sample_pair(rng, 1).reference.image, crop.shape[1::-1])
        cv2.copyTo(
            background, cv2.inRange(crop, np.full(3, PADDING_INTENSITY), np.full(3, PADDING_INTENSITY)), crop
        )


def _sample_random_box(rng: Generator, image: Image, box_size: Array) -> Array:
    return from_center_size(rng.uniform(0.05, 0.95, 2) * image.shape[1::-1], box_size)


def _add_occluder(crops: _CropPair, sampler: PairSampler, rng: Generator) -> _CropPair:
    """Cover the target in the search crop, wholly or in part, while its surroundings stay the same."""
    box, is_fully_occluded = crops.boxes[1], rng.random() < _FULL_OCCLUSION_PROBABILITY
    occluder_size, offset = get_size(box) * rng.uniform(1.45, 2.2, 2), np.zeros(2)
    if not is_fully_occluded:  # along one axis, up to half of the target is covered
        axis = rng.integers(2)
        offset[axis] = rng.choice([-1, 1]) * (
            occluder_size[axis] / 2 + rng.uniform(-0.1, 0.4) * get_size(box)[axis]
        )
    texture = sampler.sample_pair(rng, 1).reference.image
    texture_size = np.array(texture.shape[1::-1])
    patch = from_center_size(rng.uniform(0.2, 0.8, 2) * texture_size, rng.uniform(0.05, 0.4) * texture_size)
    augment.paste_patch(
        crops.images[1],
        texture,
        patch,
        from_center_size(get_center(box) + offset, occluder_size),
        shape_exponent=10,
    )
    return crops._replace(is_present=crops.is_present and not is_fully_occluded)


def _sample_part_box(rng: Generator, box: Array, is_person: bool) -> Array:
    """Sample a part of `box`, such as a head. Users select parts, whose boxes must not grow to the object."""
    if is_person and rng.random() < 0.7:
        head_size = max(min(0.55 * get_size(box)[0], 0.33 * get_size(box)[1]), 10) * rng.uniform(0.75, 1.2)
        return from_center_size(
            np.array([get_center(box)[0], box[1] + 0.62 * head_size]),
            head_size * np.array([rng.uniform(0.8, 1), 1.1]),
        )
    part_size = np.maximum(get_size(box) * rng.uniform(0.3, 0.7, 2), 10)
    return from_center_size(
        get_center(box) + rng.uniform(-0.5, 0.5, 2) * (get_size(box) - part_size), part_size
    )


def _paste_cutout_target(
    background: _CropPair, cutout_sampler: CutoutSampler, config: ModelConfig, rng: Generator
) -> _CropPair:
    """Paste a target and distractors from the same pool, with independent motion, onto `background`."""
    sample_cutout = cutout_sampler.sample_person if rng.random() < 0.35 else cutout_sampler.sample_instance
    target = sample_cutout(rng)
    crop_size = config.crop_size
    is_present = bool(rng.random() > _ABSENT_PROBABILITY)
    distractors = [sample_cutout(rng) for _ in range(rng.integers(1, 5))]
    scale, boxes = crop_size / config.crop_context / np.sqrt(target.image_size.prod()), []
    for frame_index, (image, displacement) in enumerate(zip(background.images, (0.25, 1.0), strict=True)):
        linear, target_center = _sample_target_pose(
            rng,
            scale,
            crop_size,
            flip=bool(frame_index and rng.random() < 0.3),
            displacement=displacement,
            deformation=displacement,
        )
        if frame_index and rng.random() < _ROTATION_PROBABILITY:
            linear = (
                augment.sample_linear_transform(rng, 1.0, flip=False, aspect_std=0.0, angle_std=_ROTATION_STD)
                @ linear
            )
        occluder_count = int(rng.integers(2)) * frame_index
        for distractor in distractors[occluder_count:]:
            _paste_nearby(rng, image, distractor, target_center, scale * target.image_size * 1.4)
        boxes.append(
            clip_boxes(
                target.paste_onto(
                    image if is_present or not frame_index else image.copy(), linear, target_center
                ),
                crop_size,
                crop_size,
            )
        )
        for distractor in distractors[:occluder_count]:
            _paste_nearby(rng, image, distractor, target_center, get_size(boxes[-1]))
    return _CropPair(background.images, boxes, is_present)


def _sample_target(sampler: PairSampler, rng: Generator) -> tuple[FramePair, int]:
    """Sample a pair, and the row of a selectable object in its reference frame."""
    for _ in range(_MAX_ATTEMPTS):
        pair = sampler.sample_pair(rng, MAX_FRAME_GAP)
        min_size = _MIN_TARGET_SIZE if pair.is_still else _MIN_TARGET_SIZE / 2
        labels, object_sizes = pair.reference.labels, np.sqrt(compute_area(pair.reference.boxes))
        is_eligible = ~labels.ignored & (labels.visibility >= _MIN_SELECTION_VISIBILITY)
        is_eligible &= (get_size(pair.reference.boxes).min(-1) >= _MIN_REFERENCE_SIDE) & (
            object_sizes >= min_size
        )
        weights = is_eligible * np.minimum(object_sizes, _MAX_WEIGHTED_SIZE).astype(float)
        if weights.any():
            row = int(rng.choice(len(weights), p=weights / weights.sum()))
            # The crop of an object that fills a still image is mostly padding, which leaks its position.
            if (
                not pair.is_still
                or rng.random()
                < _NOMINAL_SIZE_FRACTION * np.sqrt(pair.reference.image[..., 0].size) / object_sizes[row]
            ):
                return pair, row
    raise UttError(
        f"sot_data: {_MAX_ATTEMPTS} consecutive sampled frames have no visible object "
        f"of at least {_MIN_TARGET_SIZE:.0f} pixels"
    )


def _find_visible_box(labelled_image: LabelledImage, identity: int) -> Array | None:
    is_visible = (labelled_image.labels.visibility >= MIN_VISIBILITY) & (
        get_size(labelled_image.boxes).min(-1) >= _MIN_SEARCH_SIDE
    )
    is_match = is_visible & (labelled_image.labels.ids == identity)
    return labelled_image.boxes[is_match][0] if is_match.any() else None


def _sample_target_pose(
    rng: Generator, scale: Any, crop_size: int, *, flip: bool, displacement: float, deformation: float
) -> tuple[Array, Array]:
    """Sample the target's (2, 2) transform and its center in the crop.

    `displacement` scales the noise in position and size; `deformation`, that in rotation and aspect ratio.
    """
    scale *= np.exp(np.clip(rng.normal(), -2, 2) * 0.24 * displacement)
    angle_std = deformation * (0.6 if rng.random() < 0.12 else 0.1)
    linear = augment.sample_linear_transform(
        rng, scale, flip=flip, aspect_std=0.2 * deformation, angle_std=angle_std
    )
    return linear, crop_size * (0.5 + displacement * rng.uniform(-0.36, 0.36, 2))


def _sample_crop(
    rng: Generator,
    config: ModelConfig,
    image: Image,
    box: Array,
    flip: bool,
    *,
    displacement: float,
    deformation: float,
) -> tuple[Image, Array]:
    """Return a randomly framed crop around `box`, and the affine map from `image` to it."""
    crop_size = config.crop_size
    scale = crop_size / (config.crop_context * np.sqrt(compute_area(box)))
    linear, target_center = _sample_target_pose(
        rng, scale, crop_size, flip=flip, displacement=displacement, deformation=deformation
    )
    affine = augment.create_affine(linear, get_center(box), target_center)
    return augment.warp_image(image, affine, crop_size, crop_size), affine


def _sample_nearby_center(rng: Generator, target_center: Array, target_size: Array) -> Array:
    """Sample a center at which an object of about `target_size` adjoins or partly covers the target."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.asarray(
        target_center + np.array([np.cos(angle), np.sin(angle)]) * target_size * rng.uniform(0.4, 1.4)
    )


def _paste_nearby(
    rng: Generator, image: Image, cutout: Cutout, target_center: Array, target_size: Array
) -> None:
    scale = np.sqrt(target_size.prod() / cutout.image_size.prod()) * np.exp(rng.normal(-0.2, 0.2))
    linear = augment.sample_linear_transform(
        rng, scale, flip=bool(rng.random() < 0.5), aspect_std=0.15, angle_std=0.1
    )
    cutout.paste_onto(image, linear, _sample_nearby_center(rng, target_center, target_size))


def _add_clutter(
    sampler: PairSampler, cutout_sampler: CutoutSampler | None, rng: Generator, image: Image, box: Array
) -> None:
    if cutout_sampler is not None:
        _paste_nearby(rng, image, cutout_sampler.sample_instance(rng), get_center(box), get_size(box))
        return
    other_pair, row = _sample_target(sampler, rng)
    distractor_box = from_center_size(
        _sample_nearby_center(rng, get_center(box), get_size(box)),
        get_size(box) * np.exp(rng.normal(0, 0.25, 2)),
    )
    augment.paste_patch(image, other_pair.reference.image, other_pair.reference.boxes[row], distractor_box)

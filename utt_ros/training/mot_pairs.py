"""MOT samples: two frames, each a mosaic of randomly resized scenes or a grid of person crops."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from utt_ros.boxes import (
    Array,
    clip_boxes,
    compute_area,
    from_center_size,
    get_center,
    get_size,
    transform_boxes,
)
from utt_ros.errors import UttError
from utt_ros.training import augment
from utt_ros.training.canvas import (
    MIN_BOX_SIZE,
    MIN_PERSON_HEIGHT,
    MIN_VISIBILITY,
    Canvas,
    MotPair,
    ObjectAnnotation,
)
from utt_ros.training.crowds import add_crowd, add_rotated_instance
from utt_ros.training.cutouts import CutoutSampler
from utt_ros.training.pair_sampler import FramePair, LabelledImage, PairSampler

_SHORT_FRAME_GAP, _LONG_FRAME_GAP = 8, 60  # frames: for consecutive tracking, and for re-identification
_PERSON_FRACTION_OF_CROP = np.array([0.78, 0.94])  # of an identity crop's width and height
_STILL_IDENTITY_WEIGHT = 0.05  # two views of a still image share the pose and the background
_VIDEO_IDENTITY_WEIGHT = 0.5  # two frames differ in pose but share a scene; a crop grid has weight 1
_CROWD_COUNT_PROBABILITIES = (0.5, 0.3, 0.2)  # of 0, 1 and 2 pasted groups
_ROTATED_INSTANCE_PROBABILITY = 0.3
_QUARTER_TURN_PROBABILITIES = (0.87, 0.06, 0.01, 0.06)  # of a scene; simulates lying people
_PERSON_FOCUS_PROBABILITY, _OBJECT_FOCUS_PROBABILITY = 0.85, 0.5
_CLOSE_UP_PROBABILITY = 0.15
_CLOSE_UP_HEIGHTS = (1.0, 2.6)  # tile heights; a robot sees only the legs or the torso of a near person
_MAX_CLOSE_UP_SCALE = 3.5  # more would leave no texture


def sample_mosaic_pair(
    sampler: PairSampler,
    cutout_sampler: CutoutSampler | None,
    image_size: int,
    slot_count: int,
    rng: Generator,
) -> MotPair:
    """Sample a pair of mosaics of one, two or four scenes."""
    canvas = Canvas(image_size)
    x_edges, y_edges = (
        [0, int(image_size * rng.uniform(0.3, 0.7)), image_size]
        if rng.random() < probability
        else [0, image_size]
        for probability in (0.6, 0.4)
    )
    for tile in _create_tiles(x_edges, y_edges):
        _add_scene(
            canvas,
            sampler.sample_pair(rng, _SHORT_FRAME_GAP if rng.random() < 0.5 else _LONG_FRAME_GAP),
            tile,
            rng,
        )
    if cutout_sampler is not None:
        for _ in range(rng.choice(len(_CROWD_COUNT_PROBABILITIES), p=_CROWD_COUNT_PROBABILITIES)):
            add_crowd(canvas, cutout_sampler, rng)
        if rng.random() < _ROTATED_INSTANCE_PROBABILITY:
            add_rotated_instance(canvas, cutout_sampler, rng)
    return canvas.create_pair(rng, slot_count, is_scene=True)


def sample_crop_grid_pair(
    crop_sampler: PairSampler, scene_sampler: PairSampler, image_size: int, slot_count: int, rng: Generator
) -> MotPair:
    """Sample two grids of the same people, from sequences that each hold crops of one identity.

    Position, size, neighbours and background all vary, so appearance is the only identity cue.
    """
    canvas, row_count = Canvas(image_size), max(round(image_size / rng.choice([64, 76, 96, 128, 192])), 1)
    canvas.unlabelled[:] = True
    tiles = _create_tiles(
        *(np.linspace(0, image_size, count + 1).astype(int).tolist() for count in (2 * row_count, row_count))
    )
    pairs = [crop_sampler.sample_pair(rng, _LONG_FRAME_GAP) for _ in range(min(slot_count, len(tiles)))]
    for pair in pairs:
        if not len(pair.reference.boxes) == len(pair.search.boxes) == 1:
            raise UttError(f"identity_data must be crops of one person each, and {pair.sequence.name} is not")
    boxes = np.zeros((len(pairs), 2, 4), np.float32)
    for frame_index in (0, 1):
        canvas.images[frame_index] = cv2.resize(
            scene_sampler.sample_pair(rng, 1).reference.image, (image_size, image_size)
        )
        for row, (pair, tile) in enumerate(zip(pairs, rng.permutation(tiles), strict=False)):
            labelled_image = (pair.reference, pair.search)[frame_index]
            patch_size = get_size(tile) * rng.uniform(0.75, 1.2) * [rng.uniform(0.8, 1.1), 1]
            patch_center = get_center(tile) + rng.normal(0, 0.08, 2) * get_size(tile)
            image = cv2.flip(labelled_image.image, 1) if rng.random() < 0.5 else labelled_image.image
            augment.paste_patch(
                canvas.images[frame_index],
                image,
                labelled_image.boxes[0],
                from_center_size(patch_center, patch_size),
                shape_exponent=6,
            )
            boxes[row, frame_index] = clip_boxes(
                from_center_size(patch_center, patch_size * _PERSON_FRACTION_OF_CROP), image_size, image_size
            )
    for pair, pair_boxes in zip(pairs, boxes, strict=True):
        identity = pair.get_global_ids(pair.reference.labels.ids)[0]
        canvas.annotations.append(ObjectAnnotation(pair_boxes, np.ones(2), True, identity, 1.0))
    return canvas.create_pair(rng, slot_count, is_scene=False)


def _create_tiles(x_edges: list[int], y_edges: list[int]) -> list[Array]:
    return [
        np.array([x0, y0, x1, y1], np.float32) for x0, x1 in pairwise(x_edges) for y0, y1 in pairwise(y_edges)
    ]


def _add_scene(canvas: Canvas, pair: FramePair, tile: Array, rng: Generator) -> None:
    """Draw both frames of `pair` in `tile`, and annotate each object that is visible in either."""
    objects_by_frame: list[dict[int, tuple[Array, float, bool]]] = []
    affines = _sample_transforms(pair.reference, get_size(tile), rng)
    for frame_index, (labelled_image, affine) in enumerate(
        zip((pair.reference, pair.search), affines, strict=True)
    ):
        x0, y0, x1, y1 = map(int, tile)
        canvas.images[frame_index, y0:y1, x0:x1] = augment.warp_image(
            labelled_image.image, affine, x1 - x0, y1 - y0
        )
        unclipped_boxes, labels = transform_boxes(labelled_image.boxes, affine), labelled_image.labels
        boxes = clip_boxes(unclipped_boxes, *get_size(tile)) + np.tile(tile[:2], 2)
        visibility = labels.visibility * compute_area(boxes) / np.maximum(compute_area(unclipped_boxes), 1)
        is_visible = (
            ~labels.ignored & (visibility >= MIN_VISIBILITY) & (get_size(boxes) >= MIN_BOX_SIZE).all(-1)
        )
        canvas.mark_unlabelled(
            frame_index, boxes[~is_visible & labels.person] if pair.sequence.all_people else tile[None]
        )
        identities = pair.get_global_ids(labels.ids)
        objects_by_frame.append(
            {
                identities[row]: (boxes[row], visibility[row], labels.person[row])
                for row in np.flatnonzero(is_visible)
            }
        )
    for identity, fallback in (objects_by_frame[0] | objects_by_frame[1]).items():
        boxes, visibility, is_person = map(
            np.array, zip(*(objects.get(identity, fallback) for objects in objects_by_frame), strict=True)
        )
        visibility *= [identity in objects for objects in objects_by_frame]
        weight = _STILL_IDENTITY_WEIGHT if pair.is_still else _VIDEO_IDENTITY_WEIGHT
        canvas.annotations.append(ObjectAnnotation(boxes, visibility, is_person[0], identity, weight))


def _sample_transforms(labelled_image: LabelledImage, tile_size: Array, rng: Generator) -> list[Array]:
    """Return two affine maps of an image into a tile, which differ by a small camera motion."""
    quarter_turns = rng.choice(4, p=_QUARTER_TURN_PROBABILITIES)
    extent = tile_size[::-1] if quarter_turns % 2 else tile_size  # along the source image's axes
    scale, focus = _sample_scale_and_focus(labelled_image, extent, rng)
    image_size = np.array(labelled_image.image.shape[1::-1], float)
    margin = np.abs(image_size - extent / scale) / 2  # the translation that adds no padding
    focus = np.clip(focus, image_size / 2 - margin, image_size / 2 + margin)
    linear = augment.sample_linear_transform(
        rng,
        scale,
        flip=bool(rng.random() < 0.5),
        aspect_std=0.1,
        angle_std=0.0,
        mean_angle=quarter_turns * np.pi / 2,
    )
    moved_linear = (
        augment.sample_linear_transform(
            rng, np.exp(rng.normal(0, 0.08)), flip=False, aspect_std=0.06, angle_std=0.03
        )
        @ linear
    )
    return [
        augment.create_affine(linear, focus, tile_size / 2),
        augment.create_affine(moved_linear, focus, tile_size / 2 + rng.normal(0, 10, 2)),
    ]


def _sample_scale_and_focus(
    labelled_image: LabelledImage, extent: Array, rng: Generator
) -> tuple[float, Array]:
    """Return a scale and the source point to center: usually at a person, or else at a hard negative."""
    labels = labelled_image.labels
    for is_person, probability in ((True, _PERSON_FOCUS_PROBABILITY), (False, _OBJECT_FOCUS_PROBABILITY)):
        boxes = labelled_image.boxes[(labels.person == is_person) & ~labels.ignored]
        if len(boxes) and rng.random() < probability:
            box = boxes[rng.integers(len(boxes))]
            box_height = max(get_size(box)[1], 1)
            if rng.random() < _CLOSE_UP_PROBABILITY:
                scale = np.clip(
                    rng.uniform(*_CLOSE_UP_HEIGHTS) * extent[1] / box_height, 1, _MAX_CLOSE_UP_SCALE
                )
                return scale, get_center(box) + rng.uniform(-0.4, 0.4, 2) * get_size(box)
            height = np.exp(rng.uniform(np.log(MIN_PERSON_HEIGHT), np.log(1.2 * extent[1])))
            scale = np.clip(height / box_height, 0.45, 1.8)
            return scale, get_center(box) + rng.uniform(-0.45, 0.45, 2) * extent / scale
    return np.exp(rng.uniform(-0.4, 0.7)), rng.random(2) * labelled_image.image.shape[1::-1]

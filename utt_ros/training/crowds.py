"""Paste groups of people who cross each other, and objects that occlude them."""

import numpy as np
from numpy.random import Generator

from utt_ros.boxes import Array, clip_boxes, compute_area, from_center_size, get_center, get_size
from utt_ros.training import augment
from utt_ros.training.canvas import MIN_BOX_SIZE, MIN_PERSON_HEIGHT, Canvas, ObjectAnnotation
from utt_ros.training.cutouts import Cutout, CutoutSampler

_IDENTITY_WEIGHT = 0.3  # a cutout's background and neighbours vary, but not its pose
_MAX_HEIGHT_FRACTION = 0.75  # of the frame's side, so that a group leaves part of the scene visible
_CORE_FRACTION = np.array([0.6, 0.95])  # of a person's box: the region in which occlusion is measured
_FULL_OCCLUSION_COVERAGE = 0.85  # the fraction of that region covered by a person directly in front
_LYING_ANGLE_DEVIATION = 0.45  # radians from horizontal


def add_crowd(canvas: Canvas, cutout_sampler: CutoutSampler, rng: Generator) -> None:
    """Paste one group in back-to-front order, often around a person who is already on `canvas`."""
    max_height = _MAX_HEIGHT_FRACTION * canvas.image_size
    height = np.exp(rng.uniform(np.log(MIN_PERSON_HEIGHT), np.log(max_height)))
    foot_position = rng.uniform(0.1, 1, 2) * canvas.image_size
    if (
        person_boxes := [annotation.boxes[0] for annotation in canvas.annotations if annotation.is_person]
    ) and rng.random() < 0.4:
        box = person_boxes[rng.integers(len(person_boxes))]
        height = np.clip(get_size(box)[1], MIN_PERSON_HEIGHT, max_height)
        foot_position = np.array([get_center(box)[0], box[3]])
    person_count = int(rng.integers(2, 6))
    # The camera's elevation: the vertical offset of a nearer person's feet from a farther person's.
    elevation = rng.uniform(0.15, 1.6)
    for proximity in np.sort(rng.normal(0, 0.18, person_count)):
        instance_height = height * np.exp(proximity * (1.7 - elevation) + rng.normal(0, 0.06))
        position = (
            foot_position
            + height * np.array([rng.normal(0, 0.17 * person_count), proximity * elevation])
            - [0, instance_height / 2]
        )
        _paste_instance(
            canvas, cutout_sampler.sample_person(rng), instance_height, position, rng, is_person=True
        )
    if rng.random() < 0.3:
        position = foot_position + height * rng.normal([0, -0.25], [0.4, 0.2])
        _paste_instance(
            canvas,
            cutout_sampler.sample_object(rng),
            height * rng.uniform(0.3, 0.8),
            position,
            rng,
            is_person=False,
        )


def add_rotated_instance(canvas: Canvas, cutout_sampler: CutoutSampler, rng: Generator) -> None:
    """Paste a lying or leaning person, or as often an object, so that a pasted outline implies no class."""
    is_person = bool(rng.random() < 0.5)
    cutout = cutout_sampler.sample_person(rng) if is_person else cutout_sampler.sample_object(rng)
    length = np.exp(
        rng.uniform(np.log(2 * MIN_PERSON_HEIGHT), np.log(_MAX_HEIGHT_FRACTION * canvas.image_size))
    )
    angle = rng.choice([-1, 1]) * rng.normal(np.pi / 2, _LYING_ANGLE_DEVIATION)
    _paste_instance(
        canvas,
        cutout,
        length,
        rng.uniform(0.15, 0.85, 2) * canvas.image_size,
        rng,
        is_person=is_person,
        angle=angle,
    )


def _paste_instance(
    canvas: Canvas,
    cutout: Cutout,
    instance_height: float,
    position: Array,
    rng: Generator,
    *,
    is_person: bool,
    angle: float = 0.0,
) -> None:
    flip, boxes = bool(rng.random() < 0.5), []
    for frame_index in (0, 1):
        scale = instance_height / cutout.image_size.max() * np.exp(rng.normal(0, 0.05))
        linear = augment.sample_linear_transform(
            rng,
            scale,
            flip=flip ^ bool(rng.random() < 0.15),
            aspect_std=0.08,
            angle_std=0.03,
            mean_angle=angle,
        )
        occlusion_mask = np.zeros((canvas.image_size, canvas.image_size), np.uint8)
        instance_center = position + frame_index * instance_height * rng.normal(0, [0.25, 0.05])
        boxes.append(cutout.paste_onto(canvas.images[frame_index], linear, instance_center, occlusion_mask))
        _apply_occlusion(canvas, frame_index, occlusion_mask)
    clipped_boxes = clip_boxes(np.array(boxes), canvas.image_size, canvas.image_size)
    is_large_enough = (get_size(clipped_boxes) >= MIN_BOX_SIZE).all(-1)
    if is_large_enough.any():
        visibility = is_large_enough * compute_area(clipped_boxes) / compute_area(np.array(boxes))
        clipped_boxes[~is_large_enough] = clipped_boxes[is_large_enough.argmax()]
        canvas.annotations.append(
            ObjectAnnotation(
                clipped_boxes, visibility, is_person, int(rng.integers(1 << 62)), _IDENTITY_WEIGHT * is_person
            )
        )


def _apply_occlusion(canvas: Canvas, frame_index: int, occlusion_mask: Array) -> None:
    for annotation in canvas.annotations:
        box = annotation.boxes[frame_index]
        x0, y0, x1, y1 = np.rint(from_center_size(get_center(box), get_size(box) * _CORE_FRACTION)).astype(
            int
        )
        coverage = np.count_nonzero(occlusion_mask[y0:y1, x0:x1]) / max((x1 - x0) * (y1 - y0), 1)
        annotation.visibility[frame_index] *= max(1 - coverage / _FULL_OCCLUSION_COVERAGE, 0)

"""A few recent, varied crops of the followed person, kept in memory in case they are saved."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array, Image, get_size
from utt_ros.model.config import PADDING_INTENSITY
from utt_ros.runtime.resample import extract_person_crops
from utt_ros.tracking.reid.gallery import PartEmbeddings

CROP_CAPACITY = 8  # enough for each side of a person
MAX_CROP_AGE = 30.0  # seconds; an unusual crop is never redundant, and would otherwise outlast an ID switch
MAX_MASKED_FRACTION = 0.3  # of a crop, beyond which too little of the person shows


class PersonCrop(NamedTuple):
    """One crop, in which other people's boxes are gray."""

    pixels: Image
    masked_fraction: float
    embedding: PartEmbeddings
    time: float


def create_person_crop(
    image: Image, box: Array, other_boxes: Array, embedding: PartEmbeddings, time: float
) -> PersonCrop:
    """Crop `box` from `image`, and mask the (N, 4) `other_boxes`."""
    (pixels,) = extract_person_crops(image, box[None])
    is_masked = np.zeros(pixels.shape[:2], bool)
    corners = ((other_boxes.reshape(-1, 2, 2) - box[:2]) / get_size(box) * pixels.shape[1::-1]).clip(0)
    for (left, top), (right, bottom) in zip(
        corners[:, 0].astype(int), np.ceil(corners[:, 1]).astype(int), strict=True
    ):
        is_masked[top:bottom, left:right] = True
    pixels[is_masked] = PADDING_INTENSITY
    return PersonCrop(pixels, float(is_masked.mean()), embedding, time)


def add_person_crop(crops: tuple[PersonCrop, ...], crop: PersonCrop) -> tuple[PersonCrop, ...]:
    """Return `crops` with `crop`. Beyond the capacity, the most redundant and most masked one is evicted."""
    if crop.masked_fraction > MAX_MASKED_FRACTION:
        return crops
    kept = [*(old for old in crops if crop.time - old.time <= MAX_CROP_AGE), crop]
    if len(kept) > CROP_CAPACITY:
        embeddings = reduce(PartEmbeddings.concatenate, (entry.embedding for entry in kept))
        redundancy = (embeddings.compute_similarity(embeddings) - np.eye(len(kept))).max(1)
        del kept[int((redundancy + [entry.masked_fraction for entry in kept]).argmax())]
    return tuple(kept)

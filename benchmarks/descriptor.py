"""Print the person descriptor's verification rates and inference time.

    ./run python benchmarks/descriptor.py $UTT_DATA/mot/val $UTT_DATA/crowd/val

A genuine pair is one person at least 3 seconds apart; an impostor pair is two people of one sequence. Each
row alters the second crop of every pair. Every person in the sequences must be labelled.
"""

import argparse
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from utt_ros.boxes import Array, Image, compute_area, compute_intersection, get_size
from utt_ros.datasets import Labels, Sequence, open_dataset
from utt_ros.model.descriptor import compute_part_overlap, compute_similarity
from utt_ros.runtime.networks import Networks
from utt_ros.runtime.resample import PERSON_CROP_HEIGHT, extract_person_crops

FALSE_ACCEPT_RATES = (0.01, 0.001)
SAMPLE_RATE_HZ = 2
MAX_CROPS_PER_PERSON = 12
MIN_GENUINE_GAP_SECONDS = 3
MIN_BOX_HEIGHT = 50  # pixels
MAX_TRUNCATION = 3  # pixels outside the image
MAX_OCCLUSION_RATIO = 0.2
MIN_VISIBILITY = 0.7
DIM_WARM_GAINS = (0.33, 0.45, 0.55)  # blue, green, red
QUERY_TRANSFORMS = {
    "Unchanged": lambda crop: crop,
    "Lower half": lambda crop: crop[PERSON_CROP_HEIGHT // 2 :],
    "Upper half": lambda crop: crop[: PERSON_CROP_HEIGHT // 2],
    "Dim, warm light": lambda crop: (crop * DIM_WARM_GAINS).round().astype(np.uint8),
}


class Sample(NamedTuple):
    sequence_index: int
    person_id: int
    seconds: float
    crop: Image


def select_unoccluded_people(labels: Labels, image: Image) -> Labels:
    """Keep the large, untruncated people. A box occludes another if its bottom edge is lower."""
    labels = labels[labels.person & ~labels.ignored]
    boxes = labels.boxes
    occluded_area = (compute_intersection(boxes, boxes) * (boxes[:, 3] > boxes[:, None, 3])).sum(1)
    truncation = np.concatenate([-boxes[:, :2], boxes[:, 2:] - image.shape[1::-1]], 1).max(1)
    return labels[
        (occluded_area < MAX_OCCLUSION_RATIO * compute_area(boxes))
        & (get_size(boxes)[:, 1] >= MIN_BOX_HEIGHT)
        & (truncation < MAX_TRUNCATION)
        & (labels.visibility >= MIN_VISIBILITY)
    ]


def sample_sequence(sequence_index: int, sequence: Sequence) -> Iterator[Sample]:
    samples_by_id = defaultdict(list)
    for frame_index, image in enumerate(sequence.frames()):
        if (frame_index + 1) % max(round(sequence.fps / SAMPLE_RATE_HZ), 1) == 0:
            labels = select_unoccluded_people(sequence.labels(frame_index), image)
            seconds = (frame_index + 1) / sequence.fps
            for person_id, crop in zip(labels.ids, extract_person_crops(image, labels.boxes), strict=True):
                samples_by_id[person_id].append(Sample(sequence_index, person_id, seconds, crop))
    for samples in samples_by_id.values():
        yield from samples[:: math.ceil(len(samples) / MAX_CROPS_PER_PERSON)]


def extract_embeddings(networks: Networks, crops: list[Image]) -> tuple[torch.Tensor, torch.Tensor, float]:
    """Return the embeddings, the visible fractions, and the median seconds for one crop."""
    outputs, durations = [], []
    for crop in crops:
        start_time = time.perf_counter()
        outputs.append(networks.extract_part_embeddings(crop, np.float32([[0, 0, *crop.shape[1::-1]]])))
        durations.append(time.perf_counter() - start_time)
    embeddings, fractions = (torch.from_numpy(np.concatenate(rows)) for rows in zip(*outputs, strict=True))
    return embeddings, fractions, float(np.median(durations))


def find_pairs(samples: list[Sample]) -> tuple[Array, Array]:
    """Return the masks (N, N) of the genuine pairs and of the impostor pairs."""
    sequence_indices, person_ids, seconds = np.array([sample[:3] for sample in samples]).T
    is_same_sequence = sequence_indices[:, None] == sequence_indices
    is_same_id = person_ids[:, None] == person_ids
    has_time_gap = np.abs(seconds[:, None] - seconds) >= MIN_GENUINE_GAP_SECONDS
    return is_same_sequence & is_same_id & has_time_gap, is_same_sequence & ~is_same_id


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="+", help="directories of MOT sequences")
    parser.add_argument("--model", default="light", help="a descriptor beside its weights is used")
    parser.add_argument("--backend", default="openvino")
    args = parser.parse_args()
    sequences = [sequence for path in args.datasets for sequence in open_dataset(path)]
    samples = [
        sample for index, sequence in enumerate(sequences) for sample in sample_sequence(index, sequence)
    ]
    if not samples or not all(mask.any() for mask in find_pairs(samples)):
        parser.error(f"datasets={args.datasets} must give at least 1 genuine pair and 1 impostor pair")
    is_genuine, is_impostor = find_pairs(samples)
    networks = Networks(args.model, args.backend, None)
    gallery, gallery_fractions, seconds = extract_embeddings(networks, [sample.crop for sample in samples])
    print(f"{is_genuine.sum()} genuine pairs, {is_impostor.sum()} impostor pairs")
    print(f"{1e3 * seconds:.2f} ms a crop on {networks.backend.name}\n")
    print("| Second crop | Accepted at 1% false accepts | Threshold | At 0.1% | Threshold |")
    print("|---|---|---|---|---|")
    for name, transform in QUERY_TRANSFORMS.items():
        queries, query_fractions, _ = extract_embeddings(
            networks, [transform(sample.crop) for sample in samples]
        )
        overlap = compute_part_overlap(gallery_fractions, query_fractions)
        similarity = compute_similarity(gallery, queries, overlap).numpy()
        thresholds = np.quantile(similarity[is_impostor], np.subtract(1, FALSE_ACCEPT_RATES))
        cells = [
            f"{(similarity[is_genuine] > threshold).mean():.0%} | {threshold:.2f}" for threshold in thresholds
        ]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

"""Deformable DETR has no pretrained weights here, so it is tested by overfitting a few real frames."""

import cv2
import layouts
import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from utt_ros.boxes import compute_iou, from_xywh
from utt_ros.cli.main import main
from utt_ros.model.config import ModelConfig
from utt_ros.model.deformable import QueryPredictions
from utt_ros.model.storage import save_model
from utt_ros.model.unified import UnifiedTracker
from utt_ros.runtime.graph import Backend
from utt_ros.runtime.networks import Networks
from utt_ros.training.canvas import Canvas, ObjectAnnotation
from utt_ros.training.gradients import GradientComputer
from utt_ros.training.objective import Objective
from utt_ros.training.set_loss import compute_set_loss

IMAGE_SIZE, STEP_COUNT, FRAME_COUNT = 192, 200, 4
TOP, PERSON_COUNT = 145, 3  # the strips' first row, and the number of people in the frames
SMALL_CONFIG = ModelConfig(
    detection_head="deformable",
    deformable_channels=64,
    deformable_layers=2,
    deformable_queries=30,
    frozen_backbone=True,
    frame_size=IMAGE_SIZE,
    channels=32,
    stride=16,
)


@pytest.fixture(scope="module")
def frames(sample_data):
    """Return images (F, S, S, 3) that join one vertical strip around each person, and the boxes (F, N, 4)."""
    sequence, strip_width = layouts.open_mot_sequence(sample_data), IMAGE_SIZE // PERSON_COUNT
    images, boxes = [], []
    for index, image in enumerate(sequence.frames(0, FRAME_COUNT)):
        source_boxes = sequence.labels(index).boxes
        lefts = source_boxes[:, 0].astype(int) - 6 - 2 * index  # each person moves within their strip
        images.append(np.hstack([image[TOP : TOP + IMAGE_SIZE, left : left + strip_width] for left in lefts]))
        origins = np.c_[lefts - strip_width * np.arange(PERSON_COUNT), np.full(PERSON_COUNT, TOP)]
        boxes.append(source_boxes - np.tile(origins, 2))
    return np.stack(images), np.float32(boxes)


def sample_batch(images, boxes, rng):
    canvas, frame_indices = Canvas(IMAGE_SIZE), rng.permutation(FRAME_COUNT)[:2]
    canvas.images[:] = images[frame_indices]
    canvas.annotations = [
        ObjectAnnotation(boxes[frame_indices, row], np.ones(2), True, row, 1.0) for row in range(PERSON_COUNT)
    ]
    return default_collate([canvas.create_pair(rng, PERSON_COUNT, is_scene=True)])


@pytest.fixture(scope="module")
def overfitted_weights(frames, tmp_path_factory):
    torch.manual_seed(0)
    model, rng = UnifiedTracker(SMALL_CONFIG, pretrained=True), np.random.default_rng(0)
    compute_gradients = GradientComputer(Objective(model))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEP_COUNT)
    for _ in range(STEP_COUNT):
        compute_gradients(sample_batch(*frames, rng))
        optimizer.step()
        schedule.step()
    path = tmp_path_factory.mktemp("deformable") / "model.safetensors"
    save_model(model, path)
    return path


def test_overfitted_head_detects_all_people_without_false_positives(overfitted_weights, frames):
    networks = Networks(str(overfitted_weights), "torch", None)
    for image, ground_truth in zip(*frames, strict=True):
        scores, boxes = networks.encode_frame(image).candidates
        detected_boxes = boxes[scores[:, 0] > 0.5]
        print(
            "scores",
            np.sort(scores[:, 0])[::-1][:4],
            "IoU",
            compute_iou(ground_truth, detected_boxes).max(1, initial=0),
        )
        assert len(detected_boxes) == PERSON_COUNT
        assert compute_iou(ground_truth, detected_boxes).max(1).min() > 0.75


def test_overfitted_head_tracks_all_people_in_openvino(overfitted_weights, frames, tmp_path, monkeypatch):
    monkeypatch.setattr(Backend, "bucket_sizes", (4,))  # each bucket costs two compilations
    images, boxes = frames
    for index, image in enumerate(images):
        cv2.imwrite(str(tmp_path / f"{index}.png"), image)
    options = ["--model", overfitted_weights, "--detector", "none", "--backend", "openvino"]
    assert main(list(map(str, ["track", tmp_path, *options, "--out", tmp_path / "rows.txt"]))) == 0
    rows = np.loadtxt(tmp_path / "rows.txt", delimiter=",", ndmin=2)
    ious = np.array([compute_iou(from_xywh(row[None, 2:6]), boxes[int(row[0]) - 1])[0] for row in rows])
    print(len(rows), "rows; IoU from", ious.max(1).min(), "mean", ious.max(1).mean())
    assert (rows[:, 0] == FRAME_COUNT).sum() == PERSON_COUNT
    assert ious.max(1).min() > 0.6
    assert len(set(zip(rows[:, 1], ious.argmax(1), strict=True))) == PERSON_COUNT  # one ID each


def compute_logit_gradient_signs(*, labelled, unlabelled):
    """Return the signs for two layers, each with confident queries on the left (a person) and right."""
    logits = torch.full((2, 1, 2, 1), 2.0, requires_grad=True)
    boxes = torch.tensor([[[0.25, 0.5, 0.1, 0.4], [0.75, 0.5, 0.1, 0.4]]])
    mask = torch.zeros(1, 8, 8, dtype=torch.bool)
    mask[..., unlabelled] = True
    ground_truth = torch.tensor([[[20.0, 30, 30, 70]]])
    compute_set_loss(
        [QueryPredictions(layer_logits, boxes) for layer_logits in logits],
        ground_truth,
        torch.tensor([[labelled]]),
        mask,
        100,
    ).backward()
    return logits.grad.reshape(2, 2).sign().tolist()


@pytest.mark.parametrize(
    ("labelled", "unlabelled", "expected"),
    [
        (True, np.s_[:0], [-1, 1]),
        (True, np.s_[4:], [-1, 0]),
        (True, np.s_[:], [-1, 0]),
        (False, np.s_[:0], [1, 1]),
        (False, np.s_[:], [0, 0]),
    ],
)
def test_set_loss_penalizes_every_layer_only_in_labelled_regions(labelled, unlabelled, expected):
    assert compute_logit_gradient_signs(labelled=labelled, unlabelled=unlabelled) == [expected] * 2

"""Each graph's outputs in eager PyTorch on real frames, and the tolerances for the other back ends.

It needs only PyTorch, so that it can run on a GPU machine without ROS or OpenVINO.
"""

from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import cv2
import numpy as np
import torch

from utt_ros.boxes import compute_iou, from_xywh, to_xywh
from utt_ros.datasets import Sequence
from utt_ros.model.files import DETR
from utt_ros.runtime.backends.cuda.backend import CudaBackend
from utt_ros.runtime.backends.torch_cpu import TorchBackend
from utt_ros.runtime.graph import Graph
from utt_ros.tracking import Options, State, Tracker

OWN_GRAPHS = ("frame", "crop", "search", "locate", "describe", "sample", "descriptor")
GRAPHS = (*OWN_GRAPHS, "detector")


class Clips(NamedTuple):
    """The labelled input of the comparisons."""

    people: Sequence
    target: Sequence


class Call(NamedTuple):
    graph: Graph
    inputs: list
    outputs: list


def run_perceive_mode(tracker, clips, frame_count):
    """Return the result of each of the first `frame_count` frames of `clips.people`."""
    tracker.reset()
    return _run_sequence(tracker, clips.people, frame_count)


def run_follow_mode(tracker, clips, frame_count):
    """Follow the labelled object of `clips.target`, and return the first `frame_count` results."""
    tracker.reset()
    sequence = clips.target
    tracker.follow(box=to_xywh(sequence.labels(0).boxes[0]).tolist())
    return _run_sequence(tracker, sequence, frame_count)


def _run_sequence(tracker, sequence, frame_count):
    return [
        tracker.update(image, index / sequence.fps)
        for index, image in enumerate(sequence.frames(0, frame_count))
    ]


@cache
def _record_calls(clips, detector):
    """Map every graph that the tracker compiles in both modes to its last call, or to None."""
    calls, compile_graph = {}, TorchBackend.compile_graph

    def compile_recorded(backend, graph):
        runner, calls[graph] = compile_graph(backend, graph), None

        def run_and_record(*inputs):
            outputs = runner(*inputs)
            calls[graph] = Call(graph, [*map(np.copy, inputs)], [*map(np.copy, outputs)])
            return outputs

        return run_and_record

    with patch.multiple(TorchBackend, compile_graph=compile_recorded, bucket_sizes=CudaBackend.bucket_sizes):
        tracker = Tracker(Options(backend="torch", detector=detector))
        run_perceive_mode(tracker, clips, 3)
        if detector == "none":
            run_follow_mode(tracker, clips, 3)
            sequence = clips.people
            tracker.networks.extract_part_embeddings(next(sequence.frames()), sequence.labels(0).boxes[:1])
    return calls


def get_calls_by_graph(clips, name):
    """Map each shape of the graph `name` to its call, or to None."""
    recorded = _record_calls(clips, DETR if name == "detector" else "none")
    actual = {graph: call for graph, call in recorded.items() if graph.name == name}
    assert any(actual.values())
    return actual


def get_calls(clips, name):
    return list(filter(None, get_calls_by_graph(clips, name).values()))


def assert_close(outputs, call, tolerance):
    """Require every element's error to be within `tolerance` times its output's largest magnitude."""
    for actual, expected in zip(outputs, call.outputs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_similar_detections(outputs, call):
    """Require aligned features and the same confident boxes, from a low-precision backbone."""
    for actual, expected in zip(outputs[:-2], call.outputs, strict=False):
        cosines = (actual * expected).sum(2) / (
            np.linalg.norm(actual, axis=2) * np.linalg.norm(expected, axis=2)
        )
        assert cosines.mean() > 0.97
    sides = [
        (scores.reshape(boxes.size // 4, -1), boxes.reshape(-1, 4))
        for *_, scores, boxes in (outputs, call.outputs)
    ]
    max_score = sides[1][0].max()
    assert max_score > 0.3
    assert abs(sides[0][0].max() - max_score) < 0.15
    # DETR's scores are overconfident.
    min_score = max_score * (0.99 if call.graph.name == "detector" else 0.8)
    for (scores, boxes), (other_scores, other_boxes) in (sides, sides[::-1]):
        for row, label in np.argwhere(scores >= min_score):
            assert (
                compute_iou(boxes[row, None], other_boxes[other_scores[:, label] > max_score / 2]).max(
                    initial=0
                )
                > 0.8
            )


def assert_same_description(outputs, call):
    """Require every part's cosine to the reference above 0.999, and its visible fraction within 0.005."""
    (embeddings, fractions), (expected_embeddings, expected_fractions) = outputs, call.outputs
    np.testing.assert_allclose((embeddings * expected_embeddings).sum(1), 1, atol=1e-3)
    np.testing.assert_allclose(fractions, expected_fractions, atol=5e-3)


def assert_agrees(outputs, call, tolerance):
    """Apply the comparison that suits the graph."""
    if call.graph.name == "descriptor":
        assert_same_description(outputs, call)
    elif call.inputs[0].dtype == np.uint8:
        assert_similar_detections(outputs, call)
    else:
        assert_close(outputs, call, tolerance)


def run_then_overwrite(runner, call):
    """Return the outputs for `call`, after a second run that would overwrite any borrowed buffer."""
    outputs = runner(*call.inputs)
    if call.graph.name != "detector":  # which is slow, and has no feature map
        runner(np.zeros_like(call.inputs[0]), *call.inputs[1:])
    return outputs


def assert_backend_agrees(backend, call):
    """Run `call` on a GPU back end, whose feature maps are tensors, and compare the outputs."""
    outputs = run_then_overwrite(backend.compile_graph(call.graph), call)
    assert_agrees([torch.as_tensor(output).float().cpu().numpy() for output in outputs], call, 1e-2)


def _get_tracked_boxes(tracks):
    actual = [track for track in tracks if track.state == State.TRACKED]
    return [track.id for track in actual], from_xywh(np.reshape([track.box for track in actual], (-1, 4)))


def assert_same_tracks(expected_frames, actual_frames):
    """Require 85% of the boxes to match. Rounding can move a score across a threshold, and reorder IDs."""
    pairs, box_count = [], 0
    for expected, actual in zip(expected_frames, actual_frames, strict=True):
        (ids, boxes), (actual_ids, actual_boxes) = _get_tracked_boxes(expected), _get_tracked_boxes(actual)
        pairs += [
            (ids[row], actual_ids[column])
            for row, column in np.argwhere(compute_iou(boxes, actual_boxes) > 0.9)
        ]
        box_count += max(len(ids), len(actual_ids))
    assert box_count >= len(expected_frames) - 2
    assert len(pairs) >= 0.85 * box_count
    assert len(set(pairs)) == len(dict(pairs))


def assert_same_crop(resampler, transform, image):
    """OpenCV 4 rounds positions to 1/32 of a pixel. OpenCV 5 differs only where rounding is nearly tied."""
    expected = transform.crop_and_resize(image)
    errors = np.abs(resampler(transform, image).cpu().numpy().astype(int) - expected)
    max_error, mean_error = (8, 1.5) if cv2.__version__.startswith("4.") else (1, 0.02)
    assert errors.max() <= max_error
    assert errors.mean() < mean_error

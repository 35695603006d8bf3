"""Both GPU back ends end to end, over fakes of CUDA and of TensorRT's runtime."""

import logging
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from runtime import fake_cuda, fake_tensorrt, onnx_sessions, reference

from utt_ros.model.files import DETR
from utt_ros.runtime.backends.selection import select_backend
from utt_ros.runtime.backends.tensorrt import builder
from utt_ros.runtime.backends.tensorrt.build_queue import BuildQueue
from utt_ros.runtime.backends.tensorrt.engine import TensorRt
from utt_ros.runtime.cache import load_or_build
from utt_ros.runtime.networks import Networks, SearchQuery
from utt_ros.tracking import Mode, Options, Tracker

# Some release of TensorRT rejects or miscompiles each of these.
UNSUPPORTED_OPS = {"RoiAlign", "GridSample", "CumSum", "LayerNormalization"}
SMALL_CROWD_SIZE = 4
FRAME_COUNT = 10


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("engines")


@pytest.fixture(scope="module")
def library(cache_directory):
    with pytest.MonkeyPatch.context() as patch:
        yield fake_tensorrt.install_fake(patch, cache_directory)


@contextmanager
def record_builds(library):
    """Yield an object that gets the block's built `graphs` and TensorRT's `warnings` on exit."""
    log, handler = logging.getLogger("utt_ros.runtime.backends.tensorrt.engine"), BufferingHandler(1000)
    builds, initial_count = SimpleNamespace(), len(library.built)
    log.addHandler(handler)
    try:
        yield builds
    finally:
        log.removeHandler(handler)
    builds.graphs = [onnx.load_from_string(exported) for exported in library.built[initial_count:]]
    builds.warnings = [record.getMessage() for record in handler.buffer if record.levelno >= logging.WARNING]
    del library.built[initial_count:]


def assert_cleanly_built(builds, *, fp16_count, fp32_count):
    """Check the builds' precisions and operators. A rejected fp16 engine would appear twice."""
    assert builds.warnings == []
    assert (
        sorted(bool(onnx_sessions.find_fp16_tensors(model)) for model in builds.graphs)
        == [False] * fp32_count + [True] * fp16_count
    )
    for model in builds.graphs:
        assert [opset.version for opset in model.opset_import] == [17]
        assert not UNSUPPORTED_OPS & {node.op_type for node in model.graph.node}


def create_tracker(backend):
    return Tracker(Options(backend=backend, detector="none"))


@pytest.fixture(scope="module")
def light(library, clips):
    with record_builds(library) as builds:
        builds.tracker = create_tracker("tensorrt")
        reference.run_perceive_mode(builds.tracker, clips, 1)
        builds.tracker.networks.backend.wait_for_builds()
    return builds


@pytest.fixture(scope="module")
def cpu_tracker():
    return create_tracker("torch")


def test_light_model_builds_five_engines_without_warnings(light):
    """`detector` is none, so the keyframe detector's engine is not built."""
    assert_cleanly_built(light, fp16_count=0, fp32_count=5)


def test_keyframe_detector_matches_reference(library, clips):
    (call,) = reference.get_calls(clips, "detector")
    with record_builds(library) as builds:
        reference.assert_backend_agrees(select_backend("tensorrt"), call)
    assert_cleanly_built(builds, fp16_count=1, fp32_count=0)


def test_keyframe_detector_matches_reference_on_cuda(library, clips):
    reference.assert_backend_agrees(select_backend("cuda"), *reference.get_calls(clips, "detector"))


def test_full_model_tensorrt_output_matches_reference(light, library, clips):
    """The reference is the standalone DETR in eager PyTorch, at the same resolution."""
    image, (call,) = clips.people.image(0), reference.get_calls(clips, "detector")
    call = call._replace(outputs=list(Networks("light", "torch", DETR).detect_objects(image)))
    with record_builds(library) as builds:
        networks = Networks("full", "tensorrt", DETR)
        feature_maps = networks.encode_frame(image)
        networks.backend.wait_for_builds()
    assert_cleanly_built(builds, fp16_count=2, fp32_count=2)  # the descriptor's engine is shared with light
    reference.assert_similar_detections(list(feature_maps.candidates), call)


@pytest.mark.parametrize("backend", ["tensorrt", "cuda"])
@pytest.mark.parametrize("name", reference.OWN_GRAPHS)
def test_graph_output_matches_reference(name, backend, light, clips):
    for call in reference.get_calls(clips, name):
        reference.assert_backend_agrees(select_backend(backend), call)


@pytest.mark.parametrize("backend", ["tensorrt", "cuda"])
def test_light_features_have_fp32_precision(backend, light, clips):
    """In fp16 their error is about 1%."""
    call = reference.get_calls(clips, "crop")[0]
    features = select_backend(backend).compile_graph(call.graph)(*call.inputs)[0].float().numpy()
    assert np.linalg.norm(features - call.outputs[0]) < 1e-4 * np.linalg.norm(call.outputs[0])


def run_crowd_then_follow(tracker, clips, frame_count):
    """Perceive the right 40% of the image, then all of it, then follow the nearest person."""
    tracker.reset()
    sequence, tracks = clips.people, []
    for index, image in enumerate(sequence.frames(0, frame_count)):
        if index < 3:
            image[:, : image.shape[1] * 3 // 5] = 0
        if index == frame_count - 3:
            tracker.follow(nearest=True)
        tracks.append(tracker.update(image, index / sequence.fps))
    assert tracks[-1].mode == Mode.FOLLOW
    assert max(len(result.objects) for result in tracks[:3]) <= SMALL_CROWD_SIZE < len(tracks[-4].objects)
    return tracks


@pytest.mark.parametrize("mode", [run_crowd_then_follow, reference.run_follow_mode])
def test_tensorrt_tracks_match_reference(mode, light, cpu_tracker, clips):
    reference.assert_same_tracks(
        *(mode(tracker, clips, FRAME_COUNT) for tracker in (cpu_tracker, light.tracker))
    )


def test_cuda_tracks_match_reference(library, cpu_tracker, clips):
    trackers = (cpu_tracker, create_tracker("cuda"))
    reference.assert_same_tracks(
        *(run_crowd_then_follow(tracker, clips, FRAME_COUNT) for tracker in trackers)
    )


def run_both_modes(tracker, clips):
    return [mode(tracker, clips, 2) for mode in (reference.run_perceive_mode, reference.run_follow_mode)]


@pytest.fixture(scope="module")
def light_tracks(light, clips):
    return run_both_modes(light.tracker, clips)


def test_only_damaged_and_stale_engines_are_rebuilt(light_tracks, library, cache_directory, clips):
    stale, tensorrt = reference.get_calls(clips, "descriptor")[0].graph, TensorRt()
    foreign = builder.export_graph(tensorrt, stale)._replace(
        build=lambda: b"engine of another TensorRT version"
    )
    load_or_build(stale, tensorrt.cache_settings, lambda: foreign, force_rebuild=True)
    for path in [*cache_directory.glob("graphs/locate-*"), *cache_directory.glob("graphs/search-*")]:
        path.write_bytes(path.read_bytes()[:-100])
    with record_builds(library) as builds:
        assert run_both_modes(create_tracker("tensorrt"), clips) == light_tracks
    assert_cleanly_built(builds, fp16_count=0, fp32_count=3)


def test_warm_start_starts_no_builder(light_tracks, clips, monkeypatch):
    monkeypatch.delattr(BuildQueue, "submit_build")
    assert reference.run_perceive_mode(create_tracker("tensorrt"), clips, 2) == light_tracks[0]


def test_networks_wait_once_at_first_access(light, clips):
    networks, image = light.tracker.networks, clips.people.image(0)
    boxes = np.float32([[400, 180, 520, 410]])
    networks.encode_frame(image.copy())
    target = tuple(np.zeros(shape, np.float32) for shape in (96, (16, 96), 96))
    query = SearchQuery(boxes[0], np.zeros(4, np.float32), np.ones(3, np.float32))
    networks.describe_target(image.copy(), boxes[0])

    def measure_cost(call, *arguments):
        with fake_cuda.count_operations() as counts:
            result = call(*arguments)
        assert set(counts) == {"launches", "copies"}
        return result, (counts["launches"], counts["copies"])

    feature_maps, first = measure_cost(networks.encode_frame, image)
    search, second = measure_cost(networks.search_crop, image, boxes[0], target, query)
    assert (first, second) == ((2, 6), (3, 16))  # only the first uploads the frame
    assert isinstance(feature_maps.features, torch.Tensor)
    description, describe_cost = measure_cost(networks.extract_embeddings, feature_maps, boxes)
    location, locate_cost = measure_cost(
        networks.refine_boxes, feature_maps, np.zeros((1, 96), np.float32), boxes
    )
    sample, _ = measure_cost(networks.describe_target, image, boxes[0])
    assert describe_cost == locate_cost == (1, 3)
    with fake_cuda.count_operations() as counts:
        for arrays in (feature_maps.candidates, search, description, location, sample):
            assert all(np.isfinite(array).all() for array in arrays)
    assert counts == {"waits": 1}
    with fake_cuda.count_operations() as counts:
        networks.extract_part_embeddings(image, boxes.repeat(3, 0))
    assert (counts["launches"], counts["waits"]) == (3, 1)

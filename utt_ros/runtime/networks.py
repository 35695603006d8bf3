"""The networks behind one interface: NumPy inputs and outputs, with boxes in source pixels.

The caller owns every result. On a GPU a call only enqueues its work, and the first access to an array waits
for all that is enqueued, so start every independent call before reading any result.
"""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from utt_ros.boxes import Array, Image
from utt_ros.model.companions import DESCRIPTOR_FILE, get_companion_path
from utt_ros.model.config import TEMPLATE_BINS
from utt_ros.model.files import (
    LabelMap,
    fetch_pretrained_model,
    read_config,
    read_label_map,
    resolve_pretrained_path,
    resolve_weights_path,
)
from utt_ros.runtime.backends.selection import select_backend
from utt_ros.runtime.graph import Backend, ConcurrentBackend, Graph, GraphName, Runner
from utt_ros.runtime.lazy_arrays import LazyArrays
from utt_ros.runtime.resample import (
    PERSON_CROP_HEIGHT,
    PERSON_CROP_WIDTH,
    CropTransform,
    RotatedTransform,
    extract_person_crops,
)

_PADDING_BOX = np.array([0, 0, 8, 8], np.float32)


class FeatureMaps(NamedTuple):
    """The result of one backbone pass over a whole frame."""

    transform: CropTransform
    features: Any
    candidates: Sequence[Array]  # the detection head's scores (Q, classes) and boxes (Q, 4)


class SearchQuery(NamedTuple):
    """The arguments of `select_proposal`, with boxes in source pixels."""

    region: Array
    excluded_box: Array
    coefficients: Array


class Networks:
    """One model, its person descriptor and one key-frame detector on one back end. Use it from one thread."""

    def __init__(
        self, model: str, backend: str | Backend, detector: str | None, *, live: bool = False
    ) -> None:
        """With `live`, no call waits for a TensorRT engine: its graph runs on `cuda` until it is built."""
        self.weights_path = resolve_weights_path(model)
        self.config = read_config(self.weights_path)
        detector = detector and resolve_pretrained_path(self.weights_path, detector)
        own_detr = self.config.detection_head == "detr"
        self.head_label_map = (
            read_label_map(fetch_pretrained_model(self.config.backbone, self.config.revision))
            if own_detr
            else LabelMap(self.config.classes)
        )
        # A model whose head is that detector already runs it on every frame.
        self._detector = (
            fetch_pretrained_model(detector)
            if detector and not (own_detr and detector == self.config.backbone)
            else None
        )
        self.detector_label_map = read_label_map(self._detector) if self._detector else LabelMap(())
        self.backend = select_backend(backend, live=live) if isinstance(backend, str) else backend
        self._detector_executor = ThreadPoolExecutor(1, "key-frames")  # its thread starts with its first job
        self._background: dict[Graph, Runner] = {}
        self.crop_and_resize = self.backend.crop_and_resize
        self._runners: dict[Graph, Runner] = {}
        self._prepared: set[tuple[int, int]] = set()
        crop = CropTransform(np.zeros(4), 1.0, self.config.crop_size, self.config.crop_size)
        for name in ("crop", "search", "describe", "sample"):
            self._get_runner(name, crop)
        self._descriptor = self.backend.compile_graph(create_descriptor_graph(self.weights_path))

    def encode_frame(self, image: Image) -> FeatureMaps:
        """Run the backbone and the detection head on a whole image."""
        transform = CropTransform.from_image(image, self.config.frame_size)
        self._compile_buckets(transform)
        outputs = self._get_runner("frame", transform)(self.crop_and_resize(transform, image))
        return FeatureMaps(transform, outputs[0], _convert_candidates(outputs, transform))

    def detect_rotated(self, image: Image, quarter_turns: int) -> Sequence[Array]:
        """Return the detection head's scores and boxes for `image` rotated as in `RotatedTransform`."""
        transform = CropTransform.from_image(image, self.config.frame_size)
        rotated = RotatedTransform(transform, quarter_turns)
        return _run_detector(self._get_runner("frame", transform), rotated, rotated.crop_and_resize(image))

    def detect_objects(self, image: Image, scale: float = 1.0, quarter_turns: int = 0) -> Sequence[Array]:
        """Return the keyframe detector's scores (Q, classes) and boxes (Q, 4), at `scale` × frame size."""
        transform = CropTransform.from_image(image, scale * self.config.frame_size)
        runner = self._get_runner("detector", transform)
        if quarter_turns:
            rotated = RotatedTransform(transform, quarter_turns)
            return _run_detector(runner, rotated, rotated.crop_and_resize(image))
        return _run_detector(runner, transform, self.crop_and_resize(transform, image))

    @property
    def can_detect_async(self) -> bool:
        """Whether the back end can run the key-frame detector concurrently with the other networks."""
        return isinstance(self.backend, ConcurrentBackend)

    def detect_async(self, image: Image, scale: float, quarter_turns: int = 0) -> Future[Sequence[Array]]:
        """Start `detect_objects` on another thread. Requires `can_detect_async`."""
        assert isinstance(self.backend, ConcurrentBackend)
        transform = CropTransform.from_image(image, scale * self.config.frame_size)
        if (graph := self._create_graph("detector", transform)) not in self._background:
            self._background[graph] = self.backend.compile_background_graph(graph)
        view = RotatedTransform(transform, quarter_turns) if quarter_turns else transform
        return self._detector_executor.submit(
            _run_detector, self._background[graph], view, view.crop_and_resize(image)
        )

    def describe_target(self, image: Image, box: Array) -> Sequence[Array]:
        """Return the vector (1, C), embedding (1, D), template, XᵀX and Xᵀy of `box`, in its own crop."""
        zeros = np.zeros((TEMPLATE_BINS[0] * TEMPLATE_BINS[1], self.config.channels), np.float32)
        transform, maps = self._encode_crop(image, box, (zeros[0], zeros, zeros[0]))
        crop_box = transform.to_crop_coordinates(box)
        description = self._get_runner("describe", transform)(maps[0], crop_box[None])
        sample = self._get_runner("sample", transform)(maps[2], crop_box)
        return LazyArrays(lambda: (*description, *sample))

    def search_crop(
        self, image: Image, box: Array, target: tuple[Array, Array, Array], query: SearchQuery
    ) -> Sequence[Array]:
        """Search a crop around `box` for `target`, which is a vector, a template and a kernel.

        Return boxes (1 + K, 4) and their scores: the track transformer's, and then the best proposals. Then
        come `SelectedProposal.peak_scores`, and the outputs of `describe_target` for the first box.
        """
        transform, maps = self._encode_crop(image, box, target)
        regions = np.array([query.region, query.excluded_box, (0, 0, *image.shape[1::-1])], np.float32)
        outputs = self._get_runner("search", transform)(
            *maps, target[0], transform.to_crop_coordinates(regions), query.coefficients
        )
        return LazyArrays(lambda: (transform.to_source_coordinates(outputs[0]), *list(outputs)[1:]))

    def refine_boxes(self, maps: FeatureMaps, vectors: Array, proposals: Array) -> Sequence[Array]:
        """Run the track transformer on N >= 1 targets, and return scores (N,) and boxes (N, 4)."""
        valid_mask = np.ones(len(vectors), np.float32)
        columns = (
            (vectors, 0),
            (maps.transform.to_crop_coordinates(proposals), _PADDING_BOX),
            (valid_mask, 0),
        )
        return _convert_candidates(self._run_in_buckets("locate", maps, *columns), maps.transform)

    def extract_embeddings(self, maps: FeatureMaps, boxes: Array) -> Sequence[Array]:
        """Return the target vectors and unit appearance embeddings of N >= 1 boxes."""
        return self._run_in_buckets(
            "describe", maps, (maps.transform.to_crop_coordinates(boxes), _PADDING_BOX)
        )

    def extract_part_embeddings(self, image: Image, boxes: Array) -> tuple[Array, Array]:
        """Describe the people in N >= 1 boxes, clipped to `image`, by P body parts.

        Return unit embeddings (N, P, D), and the fraction of each box's area that each part covers (N, P).
        """
        outputs = [self._descriptor(crop) for crop in extract_person_crops(image, boxes)]
        embeddings, visible_fractions = zip(*outputs, strict=True)
        return np.stack(embeddings), np.stack(visible_fractions)

    def _encode_crop(
        self, image: Image, box: Array, target: tuple[Array, Array, Array]
    ) -> tuple[CropTransform, Sequence[Any]]:
        transform = CropTransform.from_box(box, self.config.crop_context, self.config.crop_size)
        inputs = self.crop_and_resize(transform, image), *target, transform.to_crop_coordinates(box)
        return transform, self._get_runner("crop", transform)(*inputs)

    def _run_in_buckets(
        self, name: GraphName, maps: FeatureMaps, *columns: tuple[Array, Any]
    ) -> Sequence[Array]:
        """Run a graph on rows, each column with its padding, and concatenate its outputs."""
        sizes, row_count, runs = self.backend.bucket_sizes, len(columns[0][0]), []
        for start in range(0, row_count, sizes[-1]):
            used_count = min(row_count - start, sizes[-1])
            bucket = next(size for size in sizes if size >= used_count)
            padded = [np.full((bucket, *rows.shape[1:]), padding, np.float32) for rows, padding in columns]
            for array, (rows, _) in zip(padded, columns, strict=True):
                array[:used_count] = rows[start : start + used_count]
            runs.append(self._get_runner(name, maps.transform, bucket)(maps.features, *padded))
        # Only the last run has padding.
        return LazyArrays(lambda: (np.concatenate(parts)[:row_count] for parts in zip(*runs, strict=True)))

    def _compile_buckets(self, transform: CropTransform) -> None:
        """Compile every bucket for this frame shape, so that a crowd does not stall the stream."""
        if (transform.height, transform.width) not in self._prepared:
            for bucket in self.backend.bucket_sizes:
                self._get_runner("locate", transform, bucket)
                self._get_runner("describe", transform, bucket)
            self._prepared.add((transform.height, transform.width))

    def _create_graph(self, name: GraphName, transform: CropTransform, target_count: int = 1) -> Graph:
        source = self._detector if name == "detector" and self._detector else self.weights_path
        return Graph(name, source, transform.height, transform.width, target_count)

    def _get_runner(self, name: GraphName, transform: CropTransform, target_count: int = 1) -> Runner:
        if (graph := self._create_graph(name, transform, target_count)) not in self._runners:
            self._runners[graph] = self.backend.compile_graph(graph)
        return self._runners[graph]


def create_descriptor_graph(weights_path: Path) -> Graph:
    """Return the graph of the person descriptor that serves the model at `weights_path`."""
    path = get_companion_path(weights_path, DESCRIPTOR_FILE)
    return Graph("descriptor", path, PERSON_CROP_HEIGHT, PERSON_CROP_WIDTH)


def _run_detector(
    detector: Runner, transform: CropTransform | RotatedTransform, image: Any
) -> Sequence[Array]:
    return _convert_candidates(detector(image), transform)


def _convert_candidates(
    outputs: Sequence[Any], transform: CropTransform | RotatedTransform
) -> Sequence[Array]:
    """Return the last two outputs, which are scores and boxes, with the boxes in source pixels."""
    return LazyArrays(lambda: (outputs[-2], transform.to_source_coordinates(outputs[-1])))

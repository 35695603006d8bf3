"""Networks whose outputs are computed from a script of objects, for fast tests of the tracking logic."""

import zlib
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch

from utt_ros.boxes import (
    clip_boxes,
    compute_iou,
    from_center_size,
    from_xywh,
    get_center,
    get_size,
    stack_boxes,
)
from utt_ros.model.config import ModelConfig
from utt_ros.model.files import LabelMap, resolve_weights_path
from utt_ros.model.proposal_selection import select_proposal
from utt_ros.runtime.networks import FeatureMaps
from utt_ros.runtime.resample import PERSON_CROP_HEIGHT, PERSON_CROP_WIDTH
from utt_ros.tracking import Options, Tracker
from utt_ros.tracking.target.awaited_target import EXPOSURE_GAINS

WIDTH, HEIGHT, FRAME_RATE = 320, 240, 10
DIMENSION, PART_COUNT = 64, 4
EMBEDDING_NOISE = 0.35  # two views of one object then have a cosine of about 0.9
BACKGROUND = np.random.default_rng(0).integers(90, 140, (HEIGHT, WIDTH, 3), np.uint8)
_VECTORS_BY_COLOR = {}


@cache
def create_unit_vector(name):
    vector = np.random.default_rng(zlib.crc32(name.encode())).normal(size=DIMENSION)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


@dataclass(frozen=True)
class ScriptedObject:
    """An object centered at `x`. It is a person if `detection_score` is above 0."""

    name: str
    x: float
    y: float = 120
    width: float = 40
    height: float = 110
    detection_score: float = 0.9
    search_confidence: float | None = None  # by default, it follows the similarity to the search's target
    resembles: tuple[str, float] | None = None  # another object's name, and the cosine with it
    rotated_score: tuple[int, float] = (0, 0)  # the quarter turns that make it upright, and its score then

    @property
    def box(self):
        return clip_boxes(
            from_center_size(np.array([self.x, self.y]), np.array([self.width, self.height])), WIDTH, HEIGHT
        )

    @property
    def xywh(self):
        return (*self.box[:2].tolist(), *get_size(self.box).tolist())

    @property
    def vector(self):
        name, cosine = self.resembles or (self.name, 0)
        return cosine * create_unit_vector(name) + (1 - cosine**2) ** 0.5 * create_unit_vector(self.name)

    def is_at(self, track):
        return compute_iou(self.box[None], from_xywh([track.box]))[0, 0] > 0.7


class ScriptedNetworks:
    """The interface of `Networks`. An image carries the index of its objects in its first pixel."""

    config, weights_path, can_detect_async = ModelConfig(), resolve_weights_path("light"), False
    head_label_map, detector_label_map = LabelMap(("person",)), LabelMap(())

    def __init__(self):
        self._script, self._random = [], np.random.default_rng(0)
        self.frame_call_count, self.rotated_call_count, self.on_frame = 0, 0, lambda: None

    def render_image(self, objects):
        image = BACKGROUND.copy()
        for scripted in objects:
            x0, y0, x1, y1 = scripted.box.astype(int)
            image[y0:y1, x0:x1] = color = (128 + 400 * scripted.vector[:3]).clip(0, 255).astype(np.uint8)
            for gain in EXPOSURE_GAINS:
                _VECTORS_BY_COLOR[cv2.convertScaleAbs(color, alpha=gain).tobytes()] = scripted.vector
        image[0, 0, :2] = divmod(len(self._script), 256)
        self._script.append(objects)
        return image

    def _get_objects(self, image):
        return self._script[256 * int(image[0, 0, 0]) + int(image[0, 0, 1])]

    def encode_frame(self, image):
        self.frame_call_count += 1
        self.on_frame()
        objects = self._get_objects(image)
        scores = np.array([scripted.detection_score for scripted in objects]).reshape(-1, 1)
        return FeatureMaps(None, objects, (scores, stack_boxes([scripted.box for scripted in objects])))

    def detect_rotated(self, image, quarter_turns):
        self.rotated_call_count += 1
        objects = [
            scripted for scripted in self._get_objects(image) if scripted.rotated_score[0] == quarter_turns
        ]
        scores = np.array([scripted.rotated_score[1] for scripted in objects]).reshape(-1, 1)
        return scores, stack_boxes([scripted.box for scripted in objects])

    def describe_target(self, image, box):
        return self._describe_box(image, box)

    def _describe_box(self, image, box):
        vectors = self._find_vectors(self._get_objects(image), box[None])
        return vectors, self._add_noise(vectors), np.zeros(1), np.eye(2), np.zeros(2)

    def search_crop(self, image, box, target, query):
        half_side = self.config.crop_context * get_size(box).prod() ** 0.5 / 2
        in_crop = [
            scripted
            for scripted in self._get_objects(image)
            if (abs(get_center(scripted.box) - get_center(box)) < half_side).all()
        ]
        confidences = [
            max(0.9 * scripted.vector @ target[0], 0.02)
            if scripted.search_confidence is None
            else scripted.search_confidence
            for scripted in in_crop
        ]
        scores, boxes = np.array([*confidences, 0.01]), stack_boxes([*(item.box for item in in_crop), box])
        inputs = (torch.tensor(values, dtype=torch.float32) for values in (scores, boxes, *query))
        proposal, peak_scores, top_scores, top_boxes = (output.numpy() for output in select_proposal(*inputs))
        row = compute_iou(proposal, boxes).argmax()
        return (
            np.vstack([boxes[row], top_boxes]),
            np.append(scores[row], top_scores),
            peak_scores,
            *self._describe_box(image, boxes[row]),
        )

    def refine_boxes(self, maps, vectors, proposals):
        boxes = np.concatenate([maps.candidates[1], proposals])
        overlaps = compute_iou(proposals, boxes)
        overlaps[:, -len(proposals) :] *= 0.4  # a proposal stands only where there is no object
        return np.full(len(proposals), 0.9), boxes[overlaps.argmax(1)]

    def extract_embeddings(self, maps, boxes):
        vectors = self._find_vectors(maps.features, boxes)
        return vectors, self._add_noise(vectors)

    def extract_part_embeddings(self, image, boxes):
        if image.shape[:2] == (PERSON_CROP_HEIGHT, PERSON_CROP_WIDTH):  # a saved crop, known by its color
            vectors = _VECTORS_BY_COLOR[image[len(image) // 2, PERSON_CROP_WIDTH // 2].tobytes()][None]
        else:
            vectors = self._find_vectors(self._get_objects(image), boxes)
        vectors = vectors[:, None].repeat(PART_COUNT, 1)
        return self._add_noise(vectors), np.full(vectors.shape[:2], 1 / PART_COUNT, np.float32)

    def _find_vectors(self, objects, boxes):
        overlaps = compute_iou(boxes, stack_boxes([scripted.box for scripted in objects]))
        vectors = np.array([*(scripted.vector for scripted in objects), create_unit_vector("background")])
        return vectors[np.c_[overlaps, np.full(len(boxes), 0.3)].argmax(1)].astype(np.float32)

    def _add_noise(self, vectors):
        noisy = vectors + self._random.normal(0, EMBEDDING_NOISE / DIMENSION**0.5, vectors.shape)
        return (noisy / np.linalg.norm(noisy, axis=-1, keepdims=True)).astype(np.float32)


class ScriptRunner:
    """Feeds scripted frames to a `Tracker`."""

    def __init__(self, frame_rate=FRAME_RATE, **options):
        self.networks, self._frame_rate, self.stamp = ScriptedNetworks(), frame_rate, 0.0
        self.tracker = Tracker(Options(**options), networks=self.networks)

    def run_frame(self, *objects):
        self.stamp += 1 / self._frame_rate
        return self.tracker.update(self.networks.render_image(objects), self.stamp)

    def run_frames(self, duration, *objects):
        """Return the results of `duration` seconds of stationary objects."""
        return [self.run_frame(*objects) for _ in range(round(duration * self._frame_rate))]

    def select_object(self, target, *others):
        """Show the objects, select `target` by its box, follow it for a second, and return its ID."""
        self.run_frames(0.3, target, *others)
        track_id = self.tracker.follow(box=target.xywh)
        self.run_frames(1, target, *others)
        return track_id

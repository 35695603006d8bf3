"""Restaging of labelled video as the situations that a following robot meets."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import cv2
import numpy as np

from utt_ros.boxes import (
    Array,
    Image,
    compute_area,
    compute_intersection,
    from_center_size,
    get_center,
    get_size,
)
from utt_ros.training.evidence.subjects import VIEW_SIZE, LabelledFrame, Subject, compute_stripe_colors

FRAME_RATES = (7.5, 10.0, 15.0, 15.0, 30.0)
NEAR_ZOOM = 0.55  # view height in subject heights, at which only the legs are visible
WALL_TRANSITION_DURATION = 0.3  # seconds
LOOKALIKE_POOL_SIZE = 4


class SceneRenderer:
    """Renders random scenes of one subject. `others` supply the strangers."""

    def __init__(self, subject: Subject, others: list[Subject], random: np.random.Generator) -> None:
        self._subject, self._random = subject, random
        self._others = sorted(
            (other for other in others if other is not subject),
            key=lambda other: (
                other.is_person != subject.is_person,
                float(abs(other.stripe_colors - subject.stripe_colors).sum()),
            ),
        )
        self._zoom = random.uniform(1.3, 3) if subject.is_person else random.uniform(2.5, 6)
        self.frame_rate = float(random.choice(FRAME_RATES))

    def render_scene(self, scene_type: str) -> list[LabelledFrame]:
        """Return a scene of one of `SCENE_TYPES`, through a randomly degraded camera."""
        frames = list(SCENE_TYPES[scene_type](self))
        is_gray, blur_probability = self._random.random() < 0.15, self._random.choice([0, 0, 0.1, 0.6])
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(self._random.integers(25, 90))]
        for index, frame in enumerate(frames):
            image = (
                cv2.cvtColor(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
                if is_gray
                else frame.image
            )
            if index and self._random.random() < blur_probability:
                image = cv2.blur(image, (int(self._random.integers(3, 25)), int(self._random.integers(1, 9))))
            decoded = cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)
            frames[index] = frame._replace(image=np.asarray(decoded))
        return frames

    def render_plain(self) -> Iterable[LabelledFrame]:
        """Follow the subject through the source's own crossings and occlusions."""
        duration = len(self._subject.boxes) / self._subject.sequence.fps
        return self._render_shot(0, min(duration, 9, 140 / self.frame_rate))

    def render_approach(self) -> Iterable[LabelledFrame]:
        """Move so near that only the lower part is visible, and away again; or start that near."""
        zooms = [self._zoom, self._zoom, NEAR_ZOOM, NEAR_ZOOM, self._zoom, self._zoom][
            self._random.choice([0, 2]) :
        ]
        return self._render_shot(0, len(zooms) - 1, zooms=zooms)

    def render_turn(self) -> Iterable[LabelledFrame]:
        """Turn the camera away from the subject, and back."""
        shift = self._random.choice([-1, 1]) * self._random.uniform(0.7, 1.3)
        return self._render_shot(0, 7, shifts=[0, 0, shift, shift, 0, -shift, 0, 0])

    def render_relighting(self) -> Iterable[LabelledFrame]:
        """Hide the subject behind a wall, and show it again later in other light."""
        return self._join_shots(
            [self._render_shot(0, 2.5), self._render_return()], self._random.uniform(0.3, 1.5)
        )

    def render_strangers(self) -> Iterable[LabelledFrame]:
        """Show the two most similar strangers in turn at the subject's position, before it returns."""
        stranger_shots = (self._render_shot(0, 1.3, subject=other) for other in self._others)
        shots_without_subject = (
            shot for shot in stranger_shots if not any(frame.visibility for frame in shot)
        )
        shots = [self._render_shot(0, 2.5), *islice(shots_without_subject, 2), self._render_return()]
        return self._join_shots(shots, float(self._random.choice([0, 0.3, 0.7])))

    def render_side_by_side(self) -> Iterable[LabelledFrame]:
        """Have a lookalike walk up beside the subject, stay there, and pass in front."""
        return self._overlay_lookalike([4, 2, 1, 0.8, 1, -1, -2.5])

    def render_crossing(self) -> Iterable[LabelledFrame]:
        """Have a lookalike stop in front of the subject, and then walk on or turn back."""
        direction = float(self._random.choice([-1, 1]))
        return self._overlay_lookalike([5, 2.5, 0, 0, 1.5 * direction, 3 * direction, 3 * direction])

    def _sample_lookalike(self) -> Subject:
        return self._others[self._random.integers(min(LOOKALIKE_POOL_SIZE, len(self._others)))]

    def _render_shot(
        self,
        start_time: float,
        duration: float,
        *,
        subject: Subject | None = None,
        zooms: list[float] | None = None,
        shifts: list[float] | None = None,
    ) -> list[LabelledFrame]:
        """Render `duration` seconds, with `zooms` and horizontal `shifts` as evenly spaced key values."""
        times = start_time + np.arange(0, duration, 1 / self.frame_rate)
        log_zooms = _interpolate_keys(np.log(zooms or [self._zoom]).tolist(), len(times))
        offsets = self._random.normal(
            0, self._random.choice([0, 0.003, 0.02]), (len(times), 2)
        )  # camera shake
        offsets[:, 0] += _interpolate_keys(shifts or [0.0], len(times))
        return list((subject or self._subject).render_view(times, np.exp(log_zooms), offsets, self._subject))

    def _render_return(self) -> list[LabelledFrame]:
        """Render a later, mostly visible part of the subject's video, usually in other light."""
        subject = self._subject
        visible_offsets = np.flatnonzero(subject.visibility >= min(0.7, subject.visibility[0]))
        start_time = self._random.choice(visible_offsets[len(visible_offsets) // 3 :]) / subject.sequence.fps
        log_gains = self._random.uniform(-1, 0.35) + self._random.uniform(-0.22, 0.22) * np.array([1, 0, -1])
        gains = np.diag(np.exp(log_gains * (self._random.random() < 0.6)))
        shot = self._render_shot(start_time, 2.2, shifts=[self._random.normal(0, 0.12)])
        return [frame._replace(image=cv2.transform(frame.image, gains)) for frame in shot]

    def _join_shots(
        self, shots: list[list[LabelledFrame]], hidden_duration: float
    ) -> Iterator[LabelledFrame]:
        """Between shots, slide a wall in and out for `hidden_duration` seconds, or cut if that is 0."""
        texture = cv2.resize(
            shots[0][0].image[:60], (int(self._random.choice([4, 40])), 3), interpolation=cv2.INTER_AREA
        )
        wall, step = (
            cv2.resize(texture, VIEW_SIZE),
            VIEW_SIZE[0] / (WALL_TRANSITION_DURATION * self.frame_rate + 1),
        )
        for shot_index, shot in enumerate(shots):
            if shot_index:
                yield from [LabelledFrame(wall, np.zeros(4), 0.0)] * round(hidden_duration * self.frame_rate)
            for index, frame in enumerate(shot):
                if hidden_duration and shot_index:
                    frame = _cover_columns(frame, wall, round((index + 1) * step), VIEW_SIZE[0])
                if hidden_duration and shot_index < len(shots) - 1:
                    frame = _cover_columns(frame, wall, 0, round(VIEW_SIZE[0] - (len(shot) - index) * step))
                yield frame

    def _overlay_lookalike(self, path: list[float]) -> Iterator[LabelledFrame]:
        """Paste a stranger, recolored toward the subject, along `path`: offsets in widths, one per second."""
        shot, stranger = self._render_shot(0, len(path) - 1), self._sample_lookalike()
        offsets = stranger.compute_offsets(np.arange(len(shot)) / self.frame_rate)
        positions = self._random.choice([-1, 1]) * _interpolate_keys(path, len(shot))
        scale, recolor_fraction = self._random.uniform(1.0, 1.3), self._random.choice([0, 0.6, 1])
        for frame, offset, position in zip(shot, offsets.tolist(), positions, strict=True):
            crop = stranger.crop_image(offset)
            color_shift = recolor_fraction * (self._subject.stripe_colors - compute_stripe_colors(crop))
            height = scale * get_size(frame.box)[1]
            width = height * crop.shape[1] / crop.shape[0]
            center = get_center(frame.box) + np.array([position * max(width, get_size(frame.box)[0]), 0])
            box = from_center_size(center, np.array([width, height]))
            occlusion = compute_intersection(box[None], frame.box[None])[0, 0] / max(
                float(compute_area(frame.box)), 1
            )
            yield LabelledFrame(
                _paste_crop(frame.image, crop, color_shift, box),
                frame.box,
                frame.visibility * (1 - occlusion),
            )


SCENE_TYPES: dict[str, Callable[[SceneRenderer], Iterable[LabelledFrame]]] = {
    "plain": SceneRenderer.render_plain,
    "strangers": SceneRenderer.render_strangers,
    "crossing": SceneRenderer.render_crossing,
    "turn": SceneRenderer.render_turn,
    "relighting": SceneRenderer.render_relighting,
    "side_by_side": SceneRenderer.render_side_by_side,
    "approach": SceneRenderer.render_approach,
}


def _interpolate_keys(values: list[float], count: int) -> Array:
    return np.asarray(np.interp(np.linspace(0, len(values) - 1, count), np.arange(len(values)), values))


def _cover_columns(frame: LabelledFrame, wall: Image, left: int, right: int) -> LabelledFrame:
    if right <= left:
        return frame
    image = frame.image.copy()
    image[:, left:right] = wall[:, left:right]
    covered_width = max(min(frame.box[2], right) - max(frame.box[0], left), 0)
    return LabelledFrame(
        image, frame.box, frame.visibility * (1 - covered_width / max(get_size(frame.box)[0], 1))
    )


def _paste_crop(image: Image, crop: Image, color_shift: Array, box: Array) -> Image:
    """Blend `crop` into `box` with feathered edges, adding `color_shift` (4, 3) to its stripes."""
    height, width = crop.shape[:2]
    x, y = (
        abs(np.linspace(-1, 1, width, dtype=np.float32)),
        abs(np.linspace(-1, 1, height, dtype=np.float32))[:, None],
    )
    recolored = (
        crop + cv2.resize(color_shift[:, None].astype(np.float32), (width, height)) * (1 - x**4)[:, None]
    )
    alpha = (6 * (1 - x)).clip(0, 1) * (30 * (1 - y)).clip(0, 1)
    affine = np.c_[np.diag(get_size(box) / [width, height]), box[:2]]
    layer = cv2.warpAffine(np.dstack([recolored.clip(0, 255), alpha]), affine, VIEW_SIZE)
    return np.asarray(image + layer[..., 3:] * (layer[..., :3] - image), np.uint8)

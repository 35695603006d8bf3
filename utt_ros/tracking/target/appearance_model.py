"""The embeddings of the target and of known distractors."""

from collections import deque

import numpy as np

from utt_ros.boxes import Array, Image
from utt_ros.runtime.networks import Networks
from utt_ros.tracking.reid.gallery import Gallery, PartEmbeddings
from utt_ros.tracking.target.config import TargetConfig
from utt_ros.tracking.target.crop_gallery import PersonCrop, add_person_crop


class AppearanceModel:
    """A target embedding enters the gallery only after `gallery_delay`, so a switch can be rolled back."""

    def __init__(self, initial_embedding: PartEmbeddings, time: float, config: TargetConfig) -> None:
        self._config = config
        self._target, self._distractors = (
            Gallery(config.gallery_capacity),
            Gallery(config.distractor_capacity),
        )
        self._target.add_embeddings(initial_embedding, time)
        self._pending = deque[tuple[float, PartEmbeddings, PersonCrop | None]]()
        self.crops: tuple[PersonCrop, ...] = ()
        self._sample_time = -np.inf

    def compute_similarities(self, embeddings: PartEmbeddings, time: float) -> Array:
        """Return (N, 2): the similarity of each embedding to the target, and to the known distractors."""
        self._distractors.remove_older_than(time - self._config.distractor_timeout)
        return np.column_stack(
            [gallery.compute_similarity(embeddings) for gallery in (self._target, self._distractors)]
        )

    def is_sample_due(self, time: float) -> bool:
        """Test whether `add_target_embedding` would queue its arguments at `time`."""
        return time - self._sample_time >= self._config.gallery_period

    def add_target_embedding(
        self, embedding: PartEmbeddings, time: float, crop: PersonCrop | None = None
    ) -> None:
        """Queue an embedding and a crop, and commit those that have outlasted `gallery_delay`."""
        if self.is_sample_due(time):
            self._sample_time = time
            self._pending.append((time, embedding, crop))
        while self._pending and time - self._pending[0][0] >= self._config.gallery_delay:
            _, embedding, crop = self._pending.popleft()
            self._target.add_embeddings(embedding, time)
            self.crops = add_person_crop(self.crops, crop) if crop else self.crops

    def inherit_galleries(self, other: "AppearanceModel", time_offset: float) -> None:
        """Add the galleries and crops of another camera, whose clock is `time_offset` seconds behind."""
        self._target.add_gallery(other._target, time_offset)
        self._distractors.add_gallery(other._distractors, time_offset)
        self.crops = tuple(crop._replace(time=crop.time + time_offset) for crop in other.crops)

    def discard_pending(self) -> None:
        """Drop the queued embeddings, which may show another object."""
        self._pending.clear()

    def add_distractor_embeddings(self, embeddings: PartEmbeddings, time: float) -> None:
        """Store embeddings of objects that were seen apart from the target."""
        self._distractors.add_embeddings(embeddings, time)


def create_object_embeddings(vectors: Array) -> PartEmbeddings:
    """Wrap the tracking network's embeddings (N, D) as one fully visible part each."""
    return PartEmbeddings(vectors[:, None], np.ones((len(vectors), 1), np.float32))


def extract_person_embeddings(networks: Networks, image: Image, boxes: Array) -> PartEmbeddings:
    """Run the person descriptor on N >= 1 `boxes` of `image`."""
    return PartEmbeddings(*networks.extract_part_embeddings(image, boxes))

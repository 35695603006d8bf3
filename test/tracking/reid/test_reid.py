"""Galleries, whitening and color histograms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from utt_ros.boxes import from_xywh
from utt_ros.tracking.reid.color_histogram import compute_color_histograms
from utt_ros.tracking.reid.gallery import Gallery, PartEmbeddings
from utt_ros.tracking.reid.whitening import WhiteningConfig, WhiteningTransform
from utt_ros.tracking.target.appearance_model import AppearanceModel, create_object_embeddings
from utt_ros.tracking.target.config import TargetConfig

VECTORS = np.eye(8, dtype=np.float32)


def create_embedding(index):
    return create_object_embeddings(VECTORS[index, None])


def test_similarity_uses_only_parts_visible_in_both_crops():
    whole = PartEmbeddings(VECTORS[None, :2], np.array([[0.5, 0.5]]))
    same_legs, other_legs = (
        PartEmbeddings(VECTORS[None, [7, legs]], np.array([[0.0, 1.0]])) for legs in (1, 2)
    )
    assert whole.compute_similarity(same_legs)[0, 0] > 0.8
    assert whole.compute_similarity(other_legs)[0, 0] == 0


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=40))
def test_full_gallery_evicts_duplicates_and_keeps_every_distinct_view(indices):
    gallery = Gallery(capacity=6)
    for time, index in enumerate(indices):
        gallery.add_embeddings(create_embedding(index), time)
    similarities = gallery.compute_similarity(create_object_embeddings(VECTORS))
    assert set(np.flatnonzero(similarities)) == set(indices)


@pytest.mark.parametrize("is_discarded", [False, True])
def test_embedding_enters_gallery_only_if_not_discarded_within_the_delay(is_discarded):
    model = AppearanceModel(create_embedding(0), 0.0, TargetConfig(gallery_delay=0.6))
    model.add_target_embedding(create_embedding(1), 0.1)
    assert model.compute_similarities(create_embedding(1), 0.2)[0, 0] == 0
    if is_discarded:
        model.discard_pending()
    model.add_target_embedding(create_embedding(0), 0.8)
    assert (model.compute_similarities(create_embedding(1), 0.9)[0, 0] == 0) == is_discarded


def test_whitening_discounts_within_track_variation():
    whitening, (first, second, lighting) = WhiteningTransform(WhiteningConfig()), VECTORS[[0, 1, 7]]
    views = np.array([first + lighting, first - lighting, second + lighting])
    _, same, other = whitening.compute_similarity(views[:1], views)[0]
    assert other > same
    whitening.add_samples(np.float32([[*first, 1]] * 2), np.float32(np.c_[views[:2], [0.2, 0.2]]))
    whitening.refit(0.0, [first, second])
    _, same, other = whitening.compute_similarity(views[:1], views)[0]
    assert same > 0.9 > 0 > other


def test_color_histogram_ignores_background_and_distinguishes_trousers():
    image, boxes = np.full((200, 300, 3), 40, np.uint8), from_xywh([[x, 50, 40, 100] for x in (20, 120, 220)])
    image[:, 100:125] = image[:, 155:180] = (0, 200, 0)
    image[100:150, 220:260] = (160, 90, 40)
    plain, on_grass, in_jeans = compute_color_histograms(image, boxes)
    assert plain @ on_grass > 0.99 > 0.6 > plain @ in_jeans

"""Properties of the operations on boxes."""

import numpy as np
from hypothesis import given, settings
from tracking.box_strategies import box_arrays

from utt_ros.boxes import clip_to_image, compute_iou, from_xywh, get_size, to_xywh

seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(box_arrays, box_arrays)
def test_iou_is_symmetric_bounded_and_one_on_diagonal(first, second):
    ious = compute_iou(first, second)
    np.testing.assert_allclose(ious, compute_iou(second, first).T)
    assert ((ious >= 0) & (ious <= 1)).all()
    np.testing.assert_allclose(compute_iou(first, first).diagonal(), 1)
    np.testing.assert_array_equal(from_xywh(to_xywh(first)), first)


@seeded
@given(box_arrays)
def test_box_clipped_to_image_is_inside_and_not_empty(boxes):
    clipped = clip_to_image(boxes, np.zeros((100, 200, 3)))
    assert (clipped >= 0).all()
    assert (clipped <= [200, 100, 200, 100]).all()
    assert (get_size(clipped) >= 2).all()

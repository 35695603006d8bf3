"""Hypothesis strategies for boxes."""

from hypothesis import strategies as st

from utt_ros.boxes import from_xywh

_xywh = st.tuples(*[st.integers(-300, 300)] * 2, *[st.integers(1, 300)] * 2)
box_arrays = st.lists(_xywh, min_size=1, max_size=8).map(from_xywh)

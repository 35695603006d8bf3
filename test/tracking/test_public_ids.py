"""The map from identity IDs to public IDs."""

from itertools import count

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from utt_ros.tracking.public_ids import PublicIdMap

IDENTITY_IDS = np.arange(1, 5)


def test_released_identity_regains_its_own_id():
    id_map = PublicIdMap(count(100))
    id_map.bind_id(1, 2)
    id_map.release_id(1)
    assert id_map.get_public_ids(IDENTITY_IDS).tolist() == [100, 2, 3, 4]


def test_released_identity_gets_new_id_if_another_has_its_own():
    id_map = PublicIdMap(count(100))
    id_map.bind_id(1, 2)
    id_map.bind_id(3, 1)
    id_map.release_id(3)
    assert id_map.get_public_ids(IDENTITY_IDS).tolist() == [102, 1, 101, 4]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 4)), min_size=3, max_size=12))
def test_public_ids_stay_unique(operations):
    id_map = PublicIdMap(count(100))
    for public_id, identity_id in operations:
        if identity_id:
            id_map.bind_id(public_id, identity_id)
        else:
            id_map.release_id(public_id)
        public_ids = id_map.get_public_ids(IDENTITY_IDS)
        assert len(set(public_ids)) == len(IDENTITY_IDS)
        assert IDENTITY_IDS[public_ids == public_id].tolist() == ([identity_id] if identity_id else [])

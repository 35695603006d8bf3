"""The IDs that users see. They equal the identity IDs, except where a target has kept its ID."""

from collections.abc import Iterator

import numpy as np

from utt_ros.boxes import Array

MAX_OVERRIDES = 1024  # far more than the identities that can be alive at once


class PublicIdMap:
    """A one-to-one map from the multi-object tracker's identity IDs to public IDs."""

    def __init__(self, ids: Iterator[int]) -> None:
        self._ids = ids
        self._overrides: dict[int, int] = {}

    def get_public_ids(self, identity_ids: Array) -> Array:
        """Return the public IDs (N,). The ID 0, of an unconfirmed track, stays 0."""
        return np.array([self._overrides.get(identity, identity) for identity in identity_ids.tolist()], int)

    def bind_id(self, public_id: int, identity_id: int) -> None:
        """Transfer `public_id` to that identity."""
        if self._overrides.get(identity_id, identity_id) != public_id:
            self.release_id(public_id)
            self._overrides[identity_id] = public_id

    def release_id(self, public_id: int) -> None:
        """Give another ID to whichever identity has `public_id`: its own, unless that is taken."""
        holders = [identity for identity, public in self._overrides.items() if public == public_id]
        overrides = [
            (identity, public) for identity, public in self._overrides.items() if public != public_id
        ]
        self._overrides = dict(overrides[-MAX_OVERRIDES:])
        taken_ids = {public_id, *self._overrides.values()}
        for identity in (public_id, *holders):
            if identity in taken_ids and identity not in self._overrides:
                self._overrides[identity] = next(self._ids)

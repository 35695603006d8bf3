"""The number of times that a frame waits for a GPU, on scripted networks with a GPU's asynchrony."""

from dataclasses import replace
from functools import partial

import pytest
from tracking.scripted_networks import ScriptedObject, ScriptRunner

from utt_ros.runtime.lazy_arrays import LazyArrays
from utt_ros.runtime.networks import FeatureMaps

PERSON, STRANGER = ScriptedObject("person", 100), ScriptedObject("stranger", 240)
BAG = ScriptedObject("bag", 170, width=30, height=30, detection_score=0)
NETWORK_METHODS = (
    "encode_frame",
    "describe_target",
    "search_crop",
    "refine_boxes",
    "extract_embeddings",
    "extract_part_embeddings",
)


class AsynchronousRunner(ScriptRunner):
    """Reading a network's result waits, unless there has been a wait since its call."""

    def __init__(self, **options):
        super().__init__(frame_rate=30, **options)
        self._wait_count = 0
        for name in NETWORK_METHODS:
            setattr(self.networks, name, partial(self._enqueue_call, getattr(self.networks, name)))

    def count_waits(self, frame_count, *objects):
        """Return the set of the frames' numbers of waits."""
        wait_counts = set()
        for _ in range(frame_count):
            initial_count = self._wait_count
            self.run_frame(*objects)
            wait_counts.add(self._wait_count - initial_count)
        return wait_counts

    def _enqueue_call(self, method, *arguments):
        result = method(*arguments)
        if isinstance(result, FeatureMaps):
            return result._replace(candidates=self._defer_arrays(result.candidates))
        return self._defer_arrays(result)

    def _defer_arrays(self, arrays):
        initial_count = self._wait_count

        def read_arrays():
            self._wait_count += self._wait_count == initial_count
            return arrays

        return LazyArrays(read_arrays)


def test_perceiving_waits_twice():
    assert AsynchronousRunner().count_waits(10, PERSON, STRANGER) == {2}


@pytest.mark.parametrize("is_visible", [True, False])
def test_following_an_object_waits_once_between_detection_passes(is_visible):
    runner = AsynchronousRunner()
    runner.select_object(BAG)
    assert runner.count_waits(60, *[BAG] * is_visible) == {1}
    assert runner.count_waits(60, STRANGER, *[BAG] * is_visible) == {1, 2}


def test_following_a_person_waits_once_more_for_the_descriptor():
    runner = AsynchronousRunner()
    runner.select_object(PERSON, STRANGER)
    assert runner.count_waits(30, PERSON, STRANGER) == {1, 3}
    undetected = replace(PERSON, detection_score=0)
    assert max(runner.count_waits(30, undetected, STRANGER)) == 3

import numpy as np
import pytest
from tracking.scripted_networks import ScriptedNetworks, ScriptedObject

from utt_ros.model.files import LabelMap
from utt_ros.tracking import Options, State, Tracker


@pytest.mark.parametrize(("classes", "expected_count"), [(("forklift",), 0), (("forklift", "person"), 1)])
def test_keyframe_detector_runs_only_if_it_has_a_requested_class(classes, expected_count):
    networks, keyframes = ScriptedNetworks(), []
    networks.head_label_map, networks.detector_label_map = LabelMap(("forklift",)), LabelMap(("person",))
    networks.detect_objects = lambda image, *_: (
        keyframes.append(image) or (np.empty((0, 1)), np.empty((0, 4)))
    )
    tracker = Tracker(Options(classes=classes), networks=networks)
    for index in range(3):
        tracks = tracker.update(networks.render_image([ScriptedObject("forklift", 100)]), index / 10)
    assert ([track.label for track in tracks], len(keyframes)) == (["forklift"], expected_count)


@pytest.mark.parametrize(("width", "height"), [(50, 150), (150, 50)], ids=["upright", "lying"])
def test_large_person_that_only_keyframes_detect_is_tracked_between_them(width, height):
    networks, person = ScriptedNetworks(), ScriptedObject("patient", 160, 120, width, height, 0)
    networks.detector_label_map = LabelMap(("person",))
    networks.detect_objects = lambda image, *_: (np.array([[0.9]]), person.box[None])
    tracker = Tracker(Options(), networks=networks)
    results = [tracker.update(networks.render_image([person]), index / 30) for index in range(70)]
    assert {tuple((track.id, track.state) for track in tracks) for tracks in results} == {
        ((1, State.TRACKED),)
    }

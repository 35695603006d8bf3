"""The proposals that the track transformer is given, and the boxes that are then reported."""

from dataclasses import replace

import numpy as np
from tracking.scripted_networks import ScriptedNetworks, ScriptedObject

from utt_ros.boxes import from_xywh, get_center
from utt_ros.model.files import LabelMap
from utt_ros.tracking import Options, Tracker

PERSON = ScriptedObject("person", 100)


def track_objects(networks, script, **options):
    """Return the last `Tracks` of a list of each frame's objects."""
    tracker = Tracker(Options(**options), networks=networks)
    return [
        tracker.update(networks.render_image(objects), index / 10) for index, objects in enumerate(script)
    ][-1]


def create_networks(shift=0):
    """Return networks whose track transformer moves each proposal right by `shift` pixels."""
    networks = ScriptedNetworks()
    networks.refine_boxes = lambda _, __, boxes: (np.ones(len(boxes)), boxes + np.array([shift, 0, shift, 0]))
    return networks


def test_proposal_is_corrected_by_the_detection():
    (track,) = track_objects(create_networks(), [[PERSON]] * 5 + [[replace(PERSON, x=112)]])
    assert 104 < get_center(from_xywh(track.box))[0] <= 112


def test_refined_box_is_reported_only_if_it_stays_on_the_object():
    boxes = [track_objects(create_networks(shift), [[PERSON]] * 5)[0].box for shift in (3, 30)]
    np.testing.assert_allclose([box.x - PERSON.box[0] for box in boxes], [3, 0], atol=0.01)


def test_object_of_keyframes_is_not_drawn_to_an_overlapping_person():
    networks, bicycle = create_networks(), ScriptedObject("bicycle", 122, detection_score=0)
    networks.detector_label_map = LabelMap(("bicycle",))
    networks.detect_objects = lambda *_: (np.array([[0.9]]), bicycle.box[None])
    tracks = track_objects(networks, [[PERSON, bicycle]] * 10, classes=("person", "bicycle"))
    (track,) = (track for track in tracks if track.label == "bicycle")
    np.testing.assert_allclose(track.box, bicycle.xywh, atol=0.5)

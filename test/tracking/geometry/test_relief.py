"""Flat figures are neither listed nor selected, with scripted networks and constructed depth."""

from dataclasses import replace

import numpy as np
import pytest
from tracking.scripted_camera import INTRINSICS, PERSON
from tracking.scripted_networks import HEIGHT, WIDTH, ScriptRunner

from utt_ros.tracking import SelectionError

FIGURE = replace(PERSON, name="figure", x=230)
COLUMNS, ROWS = np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))


def create_wall(distance=2.5):
    """Return the depth of an oblique wall, with sensor noise."""
    depth = distance / (1 + 0.001 * (COLUMNS - WIDTH / 2))
    return depth + np.random.default_rng(0).normal(0, 0.015, depth.shape)


def add_body(depth, scripted, relief):
    """Return `depth` with an ellipse in the box of `scripted` that is nearer by `relief` meters."""
    radii = np.hypot((COLUMNS - scripted.x) / scripted.width, (ROWS - scripted.y) / scripted.height)
    return depth - relief * (radii < 0.45)


def run_frames(runner, depth, *objects):
    """Return the results of three frames."""
    results = []
    for _ in range(3):
        runner.stamp += 0.1
        image = runner.networks.render_image(objects)
        results.append(runner.tracker.update(image, runner.stamp, depth=depth, intrinsics=INTRINSICS))
    return results


def test_nearer_figure_on_wall_is_not_listed_or_selected():
    runner = ScriptRunner()
    results = run_frames(runner, add_body(create_wall(), PERSON, 0.2), PERSON, FIGURE)
    assert [[PERSON.is_at(track) for track in tracks] for tracks in results] == [[True]] * 3
    with pytest.raises(SelectionError, match="nobody is at pixel"):
        runner.tracker.follow_pixel(FIGURE.x, FIGURE.y)
    assert runner.tracker.follow(nearest=True) == results[-1][0].id


@pytest.mark.parametrize(
    "scripted",
    [
        PERSON,
        replace(PERSON, width=20, height=50),
        replace(PERSON, width=120, height=35),
        replace(PERSON, height=60),
    ],
    ids=["leaning", "child", "lying", "seated"],
)
def test_body_against_plane_is_listed(scripted):
    assert len(run_frames(ScriptRunner(), add_body(create_wall(), scripted, 0.2), scripted)[-1]) == 1


@pytest.mark.parametrize(
    "depth",
    [create_wall(8), create_wall() * (ROWS > 90), np.full((HEIGHT, WIDTH), 2.0)],
    ids=["far", "holes", "constant"],
)
def test_figure_is_listed_if_depth_is_inconclusive(depth):
    assert len(run_frames(ScriptRunner(), depth, FIGURE)[-1]) == 1


def test_flat_classification_persists_without_depth_and_ends_with_relief():
    runner = ScriptRunner()
    depths = (create_wall(), None, add_body(create_wall(), FIGURE, 0.2))
    assert [len(run_frames(runner, depth, FIGURE)[0]) for depth in depths] == [0, 0, 1]


def test_patch_of_depth_error_does_not_list_known_picture():
    runner, patch = ScriptRunner(), replace(FIGURE, x=FIGURE.x - 15, y=80, width=25, height=35)
    run_frames(runner, create_wall(), FIGURE)
    assert not any(run_frames(runner, add_body(create_wall(), patch, 0.25), FIGURE))


def test_lost_target_is_not_reacquired_on_picture_of_them():
    runner, body_depth = ScriptRunner(), add_body(create_wall(), PERSON, 0.3)
    run_frames(runner, body_depth, PERSON)
    runner.tracker.follow(nearest=True)
    for objects in [(PERSON,)] * 4 + [()] * 5:
        run_frames(runner, body_depth, *objects)
    results = [
        tracks for _ in range(5) for tracks in run_frames(runner, create_wall(), replace(PERSON, x=130))
    ]
    assert {tracks[0].state.name for tracks in results} == {"LOST"}

"""The safety properties of the shipped Nav2 parameter files. Nav2 itself is not run."""

import numpy as np
import pytest
import yaml
from ros.harness import ROOT

parametrize_releases = pytest.mark.parametrize("release", ["humble", "jazzy"])


def load_parameters(release):
    nodes = yaml.safe_load((ROOT / f"config/nav2_{release}.yaml").read_text())
    return {name: node["ros__parameters"] for name, node in nodes.items()}


@parametrize_releases
def test_lost_target_stops_robot(release):
    nodes = load_parameters(release)
    server = nodes["following_server"]
    assert server["detection_timeout"] + nodes["velocity_smoother"]["velocity_timeout"] <= 0.75
    assert (server["max_retries"], server["search_by_rotating"]) == (0, False)
    assert server["controller"]["v_linear_max"] <= nodes["velocity_smoother"]["max_velocity"][0] <= 1.4


@parametrize_releases
def test_stop_zone_covers_minimum_following_distance(release):
    nodes = load_parameters(release)
    server, monitor = nodes["following_server"], nodes["collision_monitor"]
    points = monitor["Stop"]["points"]
    assert isinstance(points, str if release == "jazzy" else list)  # the type that each release accepts
    zone_length = np.reshape(yaml.safe_load(str(points)), (-1, 2))[:, 0].max()
    assert server["desired_distance"] - server["linear_tolerance"] < zone_length < server["desired_distance"]
    assert monitor["cmd_vel_in_topic"] == "cmd_vel_smoothed"
    assert set(nodes.pop("lifecycle_manager_following")["node_names"]) == set(nodes)


def test_humble_and_jazzy_configs_differ_only_in_zone_syntax():
    humble, jazzy = load_parameters("humble"), load_parameters("jazzy")
    for name in jazzy["collision_monitor"]["polygons"]:
        zone = jazzy["collision_monitor"][name]
        zone["points"] = np.ravel(yaml.safe_load(zone["points"])).tolist()
        zone["max_points"] = zone.pop("min_points") - 1
    assert humble == jazzy

"""The wheel, installed in an environment that links only its declared dependencies from this one."""

import os
import shutil
import site
import subprocess
import sys
import venv
from importlib.metadata import Distribution, distribution, distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from video_fixtures import write_mot_sequence

ROOT = Path(__file__).parents[2]
IMPORT_THEN_RUN = """
import importlib, pkgutil, sys, utt_ros
for module in pkgutil.walk_packages(utt_ros.__path__, "utt_ros."):
    if module.name.split(".")[1] not in ("cli", "ros", "training"):
        importlib.import_module(module.name)
print(*utt_ros.__path__, "torch" in sys.modules)
sys.exit(importlib.import_module("utt_ros.cli.main").console())
"""


def resolve_dependencies(package, extras=frozenset(), dependencies=None):
    """Return the distributions that pip would install with `package`."""
    dependencies = {} if dependencies is None else dependencies
    for requirement in map(Requirement, package.requires or []):
        key = (requirement.name, frozenset(requirement.extras))
        is_required = not requirement.marker or any(
            requirement.marker.evaluate({"extra": extra}) for extra in {"", *extras}
        )
        if is_required and key not in dependencies:
            is_headless = requirement.name == "opencv-python" and any(
                distributions(name="opencv-python-headless")
            )
            dependencies[key] = distribution("opencv-python-headless" if is_headless else requirement.name)
            resolve_dependencies(dependencies[key], requirement.extras, dependencies)
    return dependencies.values()


def list_top_level_modules(packages):
    names = set()
    for package in packages:
        names.update((package.read_text("top_level.txt") or "").split())
        record = (package.read_text("RECORD") or "").splitlines()
        names.update(line.partition("/")[0].partition(".")[0] for line in record)
    return {name for name in names if name.isidentifier()}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    source, prefix = directory / "source", directory / "environment"
    # A copy, because setuptools builds in place and would package stale build output.
    shutil.copytree(ROOT / "utt_ros", source / "utt_ros", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip_command = [sys.executable, "-m", "pip", "--quiet"]
    assert run_isolated(directory, *pip_command, "wheel", "--no-deps", source).returncode == 0
    venv.create(prefix, symlinks=True)
    install_arguments = ["--python", prefix, "install", "--no-deps", "--no-compile", *directory.glob("*.whl")]
    assert run_isolated(directory, *pip_command, *install_arguments).returncode == 0
    shutil.rmtree(source)

    (site_packages,) = prefix.glob("lib/*/site-packages")
    wheel_distribution = Distribution.at(*site_packages.glob("utt_ros-*.dist-info"))
    hidden_modules = list_top_level_modules(distributions()) - list_top_level_modules(
        [wheel_distribution, *resolve_dependencies(wheel_distribution)]
    )
    site_directories = [
        Path(path) for path in sys.path if path in (*site.getsitepackages(), site.getusersitepackages())
    ]
    entries = {entry.name: entry for directory in reversed(site_directories) for entry in directory.iterdir()}
    for name, entry in entries.items():
        if name.partition(".")[0] not in hidden_modules and "utt_ros" not in name and entry.suffix != ".pth":
            (site_packages / name).symlink_to(entry)
    return prefix


def run_isolated(directory, *argv):
    """Run `argv` with neither the checkout nor ROS on the module search path."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(argv, cwd=directory, env=variables, capture_output=True, text=True)
    print(result.stderr)
    return result


def test_wheel_tracks_with_packaged_weights(environment, clip):
    result = run_isolated(environment, "bin/utt", "track", clip, "--stop", "5")
    assert result.returncode == 0
    assert sum(row.startswith("5,") for row in result.stdout.splitlines()) == 3


def test_wheel_imports_core_modules_and_reports_missing_train_extra(environment):
    """Tracking with a warm cache imports few modules. One process, since PyTorch loads slowly."""
    recipe = ROOT / "config/train/light.yaml"
    result = run_isolated(environment, "bin/python", "-c", IMPORT_THEN_RUN, "train", recipe, "--out", "run")
    assert result.stdout.split() == [str(*environment.glob("lib/*/site-packages/utt_ros")), "True"]
    assert_error_line(result, "install utt_ros[train]")


def test_wheel_reports_missing_eval_extra(environment, tmp_path):
    write_mot_sequence(tmp_path, 2, [(1, 1, 5, 5, 10, 20, 1, 1, 1)])
    assert_error_line(
        run_isolated(environment, "bin/utt", "eval", tmp_path, "--task", "mot"), "install utt_ros[eval]"
    )


def test_wheel_reports_missing_ros(environment):
    assert_error_line(run_isolated(environment, "bin/utt", "node"), "source ROS 2")


def assert_error_line(result, expected_text):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert expected_text in line

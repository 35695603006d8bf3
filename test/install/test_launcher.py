"""scripts/utt, which the launch file starts."""

import subprocess
from pathlib import Path

LAUNCHER = Path(__file__).parents[2] / "scripts/utt"


def test_launcher_prefers_active_environment_and_reports_missing_one(tmp_path):
    home, active_directory = tmp_path / "a home", tmp_path / "active"

    def run_launcher():
        variables = {"HOME": str(home), "PATH": str(active_directory)}
        return subprocess.run([LAUNCHER, "node", "a b"], env=variables, capture_output=True, text=True)

    result = run_launcher()
    assert result.returncode == 1
    assert "run scripts/install" in result.stderr
    for name, directory in {
        "installed": home / ".local/share/utt_ros/bin",
        "active": active_directory,
    }.items():
        directory.mkdir(parents=True)
        (directory / "utt").write_text(f'#!/bin/sh\necho {name} "$2"')
        (directory / "utt").chmod(0o755)
        assert run_launcher().stdout == f"{name} a b\n"

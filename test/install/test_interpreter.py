"""How ./run selects its interpreter, with stub interpreters on an otherwise minimal PATH."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = "bash cat chmod cksum cut dirname find flock grep ln ls mkdir realpath rm sed sort test touch mv"
# Responds to the version probe, and creates an environment whose `pip` is an empty file.
STUB_INTERPRETER = """#!/bin/sh
case "$*" in
*"import rclpy"*) {has_rclpy} || exit 1 ;;
esac
case "$*" in
*version_info*) echo {version} "$(realpath "$0")" ;;
"-m venv"*)
    for environment; do :; done
    mkdir -p "$environment/bin" "$environment/share/stub/cmake"
    ln -s "$0" "$environment/bin/python"
    touch "$environment/bin/pip" "$environment/share/stub/cmake/stub__rosidl_generator_pyExport.cmake"
    chmod +x "$environment/bin/pip"
    echo "version = {version}.0" >"$environment/pyvenv.cfg"
    ;;
"-m colcon"*) mkdir -p install/utt_ros/share/utt_ros && touch install/utt_ros/share/utt_ros/package.bash ;;
--version) echo {version} ;;
esac
"""


class StubSystem:
    """A copy of the checkout's scripts, a home directory, and a directory that is the whole PATH."""

    def __init__(self, directory):
        self.home, self.bin_directory, self.checkout = directory, directory / "bin", directory / "a checkout"
        for name in ("scripts", "msg", "srv", "config", "launch"):
            shutil.copytree(ROOT / name, self.checkout / name)
        for name in ("run", ".python-version", "pyproject.toml", "CMakeLists.txt", "package.xml"):
            shutil.copy(ROOT / name, self.checkout)
        self.bin_directory.mkdir()
        for name in TOOLS.split():
            (self.bin_directory / name).symlink_to(shutil.which(name))
        for name in ("c++", "make"):
            self.write_script(f"bin/{name}", "#!/bin/sh\n")
        self.write_script("bin/uname", "#!/bin/sh\necho Linux x86_64")

    def write_script(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def add_interpreter(self, name, version, has_rclpy=False):
        return self.write_script(
            name, STUB_INTERPRETER.format(version=version, has_rclpy=str(has_rclpy).lower())
        )

    def run_python(self, **variables):
        """Run `./run python --version` from outside the checkout."""
        environment = {"HOME": str(self.home), "PATH": str(self.bin_directory)} | variables
        command = [self.checkout / "run", "python", "--version"]
        return subprocess.run(command, cwd=self.home, env=environment, capture_output=True, text=True)

    def get_version(self, **variables):
        result = self.run_python(**variables)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()


@pytest.fixture
def system(tmp_path):
    system = StubSystem(tmp_path)
    system.add_interpreter("bin/python3", "3.15")
    return system


def test_version_file_selects_interpreter(system):
    for version in ("3.12", "3.14", "3.15"):
        system.add_interpreter(f"bin/python{version}", version)
    assert system.get_version() == "3.14"
    (system.checkout / ".python-version").write_text("3.12")
    assert system.get_version() == "3.12"


def test_pyenv_installation_is_found_behind_failing_shim(system):
    system.write_script(
        "bin/python3.14", "#!/bin/sh\necho 'pyenv: python3.14: command not found' >&2; exit 127"
    )
    system.add_interpreter(".pyenv/versions/3.14.8/bin/python3.14", "3.14")
    assert system.get_version() == "3.14"


def test_missing_version_falls_back_to_newest_older_one(system):
    system.add_interpreter("bin/python3.10", "3.10")
    system.add_interpreter("bin/python3", "3.12")
    assert system.get_version() == "3.12"


def test_unsupported_versions_give_one_line_with_cause_and_remedy(system):
    system.add_interpreter("bin/python3.9", "3.9")
    result = system.run_python()
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "have no wheels" in line
    assert "pyenv install 3.14" in line
    assert not (system.checkout / ".venv").exists()


def test_python_variable_overrides_version_file(system):
    system.add_interpreter("bin/python3.14", "3.14")
    assert system.get_version(PYTHON=str(system.add_interpreter("other dir/python", "3.10"))) == "3.10"
    assert system.run_python(PYTHON="absent").stderr == "run: PYTHON=absent is not Python 3.10 or later\n"
    assert "3.10" in (system.checkout / ".venv/pyvenv.cfg").read_text()


def test_sourced_ros_selects_interpreter_that_imports_rclpy(system):
    ros_variables = {"ROS_VERSION": "2", "ROS_DISTRO": "humble"}
    system.add_interpreter("bin/python3.14", "3.14")
    assert "cannot find the Python of the sourced ROS" in system.run_python(**ros_variables).stderr
    system.add_interpreter("bin/python3.10", "3.10", has_rclpy=True)
    assert system.get_version(**ros_variables) == "3.10"
    assert "must import rclpy" in system.run_python(PYTHON="python3.14", **ros_variables).stderr


def test_environment_is_recreated_only_for_another_interpreter(system):
    system.add_interpreter("bin/python3.12", "3.12", has_rclpy=True)
    assert system.get_version(ROS_VERSION="2", ROS_DISTRO="jazzy") == system.get_version() == "3.12"
    library = system.write_script("a checkout/.venv/lib/library", "")
    assert system.run_python().stderr == ""
    assert library.exists()

    system.add_interpreter("bin/python3.14", "3.14")
    result = system.run_python()
    assert (result.stdout, library.exists()) == ("3.14\n", False)
    assert "run: install dependencies" in result.stderr
    assert system.run_python(ROS_VERSION="2", ROS_DISTRO="jazzy").stderr == ""


@pytest.mark.parametrize("failing_tool", ["ruff", "mypy", "pytest", None])
def test_run_test_fails_if_any_tool_fails(failing_tool, system):
    system.add_interpreter("bin/python3.14", "3.14")
    for tool in ("ruff", "mypy", "pytest"):
        system.write_script(f"bin/{tool}", f"#!/bin/sh\nexit {int(tool == failing_tool)}")
    environment = {"HOME": str(system.home), "PATH": str(system.bin_directory)}
    assert subprocess.run([system.checkout / "run", "test"], env=environment).returncode == bool(failing_tool)


def test_environment_is_recreated_after_interpreter_upgrade_in_place(system):
    system.add_interpreter("bin/python3", "3.10")
    system.get_version()
    system.add_interpreter("bin/python3", "3.12")
    system.get_version()
    assert "3.12" in (system.checkout / ".venv/pyvenv.cfg").read_text()

import argparse
import subprocess
import sys
from dataclasses import fields

import pytest

from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.cli.main import COMMANDS, main
from utt_ros.tracking import Options


def parse_flags(*arguments):
    parser = argparse.ArgumentParser()
    add_options(parser)
    return parse_options(parser.parse_args(arguments))


def test_no_flags_give_default_options():
    assert parse_flags() == Options()


@pytest.mark.parametrize("option", fields(Options), ids=lambda option: option.name)
def test_each_option_has_a_flag(option):
    name, default = option.name.replace("_", "-"), option.default
    if isinstance(default, bool):
        arguments, expected = [f"--no-{name}" if default else f"--{name}"], not default
    elif isinstance(default, tuple):
        arguments, expected = [f"--{name}", "dog", "teddy bear"], ("dog", "teddy bear")
    else:
        expected = (option.metadata.get("choices") or option.metadata.get("range") or [default])[-1]
        arguments = [f"--{name}", str(expected)]
    assert getattr(parse_flags(*arguments), option.name) == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: utt {command}" in capsys.readouterr().out


def test_help_needs_neither_torch_nor_ros():
    imports = "; ".join(f"import utt_ros.cli.{command}" for command in COMMANDS)
    script = f"import sys; {imports}; print({{'torch', 'rclpy'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_node_command_defers_numpy_import():
    script = "import sys, utt_ros.cli.main, utt_ros.cli.node; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"

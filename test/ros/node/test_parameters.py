from dataclasses import fields

import pytest
from rclpy.node import Node
from rclpy.parameter import Parameter
from ros.harness import ROOT

from utt_ros.errors import UttError
from utt_ros.ros.node.parameters import NodeParameters, format_ros_arguments
from utt_ros.ros.node.settings import Settings

FLOAT_OPTION = next(
    option for option in fields(Settings) if isinstance(option.default, float) and "range" in option.metadata
)


def declare_settings(node):
    return NodeParameters(node).settings


def set_parameters(node, **values):
    return node.set_parameters_atomically([Parameter(name, value=value) for name, value in values.items()])


@pytest.fixture
def create_node(ros):
    nodes = []

    def create_and_register(*arguments):
        nodes.append(Node("parameters", cli_args=["--ros-args", *arguments]))
        return nodes[-1]

    yield create_and_register
    for node in nodes:
        node.destroy_node()


def test_shipped_parameter_file_holds_defaults(create_node):
    assert declare_settings(create_node("--params-file", str(ROOT / "config" / "utt.yaml"))) == Settings()


def test_every_parameter_has_description(create_node):
    node = create_node()
    declare_settings(node)
    for option in fields(Settings):
        assert node.describe_parameter(option.name).description == option.metadata["help"]


def test_parameter_change_is_atomic(create_node):
    node = create_node()
    parameters = NodeParameters(node)
    assert set_parameters(node, max_rate=5, key_interval=7).successful
    for name, value in [
        ("backend", "unknown_backend"),
        ("max_rate", -1),
        ("max_rate", None),
        ("fixed_frame", "map"),
    ]:
        result = set_parameters(node, key_interval=9, **{name: value})
        assert not result.successful
        assert name in result.reason
    assert parameters.settings == Settings(max_rate=5.0, key_interval=7)
    assert node.get_parameter("key_interval").value == 7


def test_misspelled_parameter_raises_and_unrelated_one_does_not(create_node):
    with pytest.raises(UttError, match=r"fixedframe: did you mean fixed_frame\?"):
        declare_settings(create_node("-p", "fixedframe:=odom"))
    assert (
        declare_settings(create_node("-p", "robot_model:=burger", "-p", "use_sim_time:=true")) == Settings()
    )


@pytest.mark.parametrize("text", ["12", "true", 'my "best": [a, b] #1 模型.safetensors'])
def test_string_parameter_round_trips(create_node, text):
    options = Settings(model=text, classes=("person", text))
    assert declare_settings(create_node(*format_ros_arguments(options))) == options


def test_float_parameter_accepts_integer(create_node):
    value = int(FLOAT_OPTION.metadata["range"][1])
    assert (
        getattr(declare_settings(create_node("-p", f"{FLOAT_OPTION.name}:={value}")), FLOAT_OPTION.name)
        == value
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("backend", "unknown_backend"),
        ("classes", "person"),
        ("model", "3"),
        *(("cameras", names) for names in ("[front, front]", "[front left]", "[]", "front")),
        *((FLOAT_OPTION.name, value) for value in ("-1e9", "not_a_number")),
    ],
)
def test_invalid_value_error_names_parameter(create_node, name, value):
    with pytest.raises(UttError, match=name):
        declare_settings(create_node("-p", f"{name}:={value}"))


def test_camera_rotation_overrides_node_rotation(create_node):
    values = ("cameras:=[front, rear]", "image_rotation_degrees:=90", "rear.image_rotation_degrees:=180")
    node = create_node(*(argument for value in values for argument in ("-p", value)))
    parameters = NodeParameters(node)

    def get_rotations():
        return [settings.image_rotation_degrees for settings in parameters.camera_settings.values()]

    assert get_rotations() == [90, 180]
    assert not set_parameters(node, **{"front.image_rotation_degrees": 45}).successful
    assert set_parameters(node, **{"front.image_rotation_degrees": 0}).successful
    assert get_rotations() == [0, 180]

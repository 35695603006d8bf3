"""A ROS parameter for each field of `Settings`, validated as a set and then applied atomically."""

import json
from dataclasses import Field, asdict, fields, replace
from difflib import get_close_matches
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from utt_ros.errors import UttError
from utt_ros.ros.node.settings import Settings
from utt_ros.tracking import Options
from utt_ros.tracking.geometry.rotation import AUTOMATIC_ROTATION

_FIELDS = {option.name: option for option in fields(Settings)}
_ROTATION_PARAMETER = "image_rotation_degrees"  # also per camera, as in `front.image_rotation_degrees`
_MISSPELLING_CUTOFF = 0.75  # name similarity; a less similar name may be another node's, under `/**`


class NodeParameters:
    """Declares the parameters. The settings are always complete and valid, and may be read on any thread."""

    def __init__(self, node: Node) -> None:
        self.are_networks_loaded = False  # if so, the `fixed` options cannot change
        self.settings = Settings(**{name: _declare_parameter(node, name, _FIELDS[name]) for name in _FIELDS})
        rotation_names = [f"{camera}.{_ROTATION_PARAMETER}" for camera in self.settings.cameras if camera]
        self._rotations = {
            name: _declare_parameter(node, name, _FIELDS[_ROTATION_PARAMETER]) for name in rotation_names
        }
        self.camera_settings = _create_camera_settings(self.settings, self._rotations)
        _check_spelling(node, [*_FIELDS, *rotation_names])
        node.add_on_set_parameters_callback(self._on_set_parameters)

    def _on_set_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        values = {parameter.name: parameter.value for parameter in parameters}
        rotations = {name: values.get(name, degrees) for name, degrees in self._rotations.items()}
        try:
            changes = {name: _convert_value(_FIELDS[name], values[name]) for name in values.keys() & _FIELDS}
            settings = replace(self.settings, **changes)
            if self.are_networks_loaded:
                self.settings.check_change(settings)
            self.camera_settings = _create_camera_settings(settings, rotations)
        except UttError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings, self._rotations = settings, rotations
        return SetParametersResult(successful=True)


def _create_camera_settings(settings: Settings, rotations: dict[str, int]) -> dict[str, Settings]:
    """Return each camera's settings, in which its own rotation, if set, replaces the node's."""
    camera_settings = {}
    for camera in settings.cameras:
        degrees = rotations.get(f"{camera}.{_ROTATION_PARAMETER}", AUTOMATIC_ROTATION)
        is_set = degrees != AUTOMATIC_ROTATION
        camera_settings[camera] = replace(settings, image_rotation_degrees=degrees) if is_set else settings
    return camera_settings


def format_ros_arguments(options: Options) -> list[str]:
    """Return the arguments after `--ros-args` that give a node `options`."""
    values = (f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in asdict(options).items())
    return [argument for value in values for argument in ("--param", value)]


def _declare_parameter(node: Node, name: str, option: Field[Any]) -> Any:
    default = list(option.default) if isinstance(option.default, tuple) else option.default
    try:
        return _convert_value(option, node.declare_parameter(name, default, _create_descriptor(option)).value)
    except ParameterException as error:
        raise UttError(str(error)) from error


def _convert_value(option: Field[Any], value: Any) -> Any:
    value_type: Any = type(option.default)
    if value_type is float and type(value) not in (int, float):
        raise UttError(f"{option.name} must be a number, not {value!r}")
    if value is None:  # ROS parses `[]` as None
        raise UttError(f"{option.name} cannot be empty")
    return value_type(value)


def _create_descriptor(option: Field[Any]) -> ParameterDescriptor:
    metadata = option.metadata
    descriptor = ParameterDescriptor(
        description=metadata["help"],
        additional_constraints=", ".join(map(str, metadata.get("choices", ()))),
        read_only=metadata.get("read_only", False),
        dynamic_typing=isinstance(option.default, float),  # accept `5` for `5.0`
    )
    if "range" in metadata:
        minimum, maximum = map(type(option.default), metadata["range"])
        if isinstance(option.default, float):
            descriptor.floating_point_range = [FloatingPointRange(from_value=minimum, to_value=maximum)]
        else:
            descriptor.integer_range = [IntegerRange(from_value=minimum, to_value=maximum)]
    return descriptor


def _check_spelling(node: Node, declared_names: list[str]) -> None:
    """Raise for a misspelled override, which ROS would ignore. It has no public list of overrides."""
    for name in node._parameter_overrides:
        if node.has_parameter(name):
            continue
        for suggestion in get_close_matches(
            name.lower(), [*declared_names, "use_sim_time"], 1, _MISSPELLING_CUTOFF
        ):
            raise UttError(f"there is no parameter {name}: did you mean {suggestion}?")
        node.get_logger().warning(f"ignoring {name}, which is not a parameter of this node")

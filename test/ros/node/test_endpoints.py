"""The running node has exactly the endpoints from which docs/ros.md is generated."""

from importlib.util import find_spec

from ros.harness import spin_until, start_node

from utt_ros.ros.interface import INPUTS, OUTPUTS, SERVICES

BUILTIN_PACKAGES = ("rcl_interfaces", "lifecycle_msgs", "type_description_interfaces")


def test_node_endpoints_match_documentation(ros):
    def get_documented_endpoints(*endpoints):
        installed = (endpoint for endpoint in endpoints if find_spec(endpoint.type_name.partition("/")[0]))
        return {
            (endpoint.format_name("front").replace("~", "utt"), endpoint.type_name) for endpoint in installed
        }

    def get_endpoints(getter):
        endpoints = {
            (name.removeprefix("/listed/"), type_name) for name, (type_name,) in getter("utt", "/listed")
        }
        return {
            (name, type_name) for name, type_name in endpoints if not type_name.startswith(BUILTIN_PACKAGES)
        }

    expected = {
        ros.get_subscriber_names_and_types_by_node: get_documented_endpoints(*INPUTS),
        ros.get_publisher_names_and_types_by_node: get_documented_endpoints(*OUTPUTS),
        ros.get_service_names_and_types_by_node: get_documented_endpoints(*SERVICES),
    }
    with start_node("/listed", cameras="[front]", detector="none"):
        spin_until(ros, lambda: ("utt", "/listed") in ros.get_node_names_and_namespaces())
        spin_until(
            ros, lambda: all(len(get_endpoints(getter)) >= len(expected[getter]) for getter in expected)
        )
        assert list(map(get_endpoints, expected)) == list(expected.values())

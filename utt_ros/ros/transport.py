"""The environment variables that configure DDS when a process initializes ROS."""

import os
from pathlib import Path

from ament_index_python import get_package_share_path

_PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_USER_CONFIG_VARIABLES = (_PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
_USER_PROFILE_PATH = Path("DEFAULT_FASTRTPS_PROFILES.xml")  # Fast DDS reads this from the working directory
TRANSPORT_ADVICE = f"set {_PROFILE_VARIABLE}=config/fastdds.xml for the camera's process, or publish reliably"
_PRIVATE_DOMAIN_IDS = range(50, 100)  # robots usually have lower IDs


def get_large_image_environment() -> dict[str, str]:
    """Return the variable that enlarges Fast DDS's shared memory, unless the user has a profile."""
    if any(map(os.environ.get, _USER_CONFIG_VARIABLES)) or _USER_PROFILE_PATH.exists():
        return {}
    is_localhost_only = os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    if os.environ.get("ROS_DISTRO") != "humble":  # Humble's nodes ignore this variable
        is_localhost_only |= os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    file_name = "fastdds-localhost.xml" if is_localhost_only else "fastdds.xml"
    return {_PROFILE_VARIABLE: str(get_package_share_path("utt_ros") / "config" / file_name)}


def isolate_ros_domain() -> dict[str, str]:
    """Restrict this process and its children to localhost and to a private domain ID.

    Returns the variables that another process needs in order to join them.
    """
    # These variables can name other hosts.
    for name in (*_USER_CONFIG_VARIABLES, "ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS"):
        os.environ.pop(name, None)
    variables = {"ROS_DOMAIN_ID": str(_PRIVATE_DOMAIN_IDS[os.getpid() % len(_PRIVATE_DOMAIN_IDS)])}
    if os.environ.get("ROS_DISTRO") == "humble":
        variables["ROS_LOCALHOST_ONLY"] = "1"
    else:
        variables["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.update(variables)
    return variables

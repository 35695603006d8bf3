"""Classify an image topic by the ROS naming conventions."""


def is_rectified_topic(topic: str) -> bool:
    """Return whether `topic` is named as image_proc names its output, such as `image_rect_color`."""
    return "rect" in topic.removesuffix("/compressed").rpartition("/")[2].split("_")


def is_depth_topic(topic: str) -> bool:
    """Return whether a component of `topic` names depth, as in `aligned_depth_to_color/image_raw`."""
    return "depth" in topic.replace("/", "_").split("_") or topic.endswith("/compressedDepth")

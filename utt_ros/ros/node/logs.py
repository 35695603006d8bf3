"""Forwarding of the package's Python log records to the ROS logger."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rclpy.node import Node


class _RosLogHandler(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._ros_logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        if record.levelno >= logging.ERROR:  # rclpy allows only one severity for each call site
            self._ros_logger.error(text)
        elif record.levelno >= logging.WARNING:
            self._ros_logger.warning(text)
        else:
            self._ros_logger.info(text)


@contextmanager
def forward_logs(node: Node) -> Iterator[None]:
    """Forward the records of the `utt_ros` logger to the node's logger, and thereby to `/rosout`."""
    logger, handler = logging.getLogger("utt_ros"), _RosLogHandler(node)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True

"""Decode each DIRECTORY/ENCODING.raw to ENCODING.bgr with cv_bridge. Arguments: DIRECTORY WIDTH HEIGHT."""

import sys
from pathlib import Path

from cv_bridge import CvBridge, CvBridgeError
from sensor_msgs.msg import Image

directory, width, height = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
for path in directory.glob("*.raw"):
    data = path.read_bytes()
    message = Image(height=height, width=width, encoding=path.stem, step=len(data) // height, data=data)
    try:
        path.with_suffix(".bgr").write_bytes(CvBridge().imgmsg_to_cv2(message, "bgr8").tobytes())
    except CvBridgeError as error:
        print(f"{path.stem}: {error}")

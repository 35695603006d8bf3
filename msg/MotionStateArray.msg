# Everyone who has a position in one image.

std_msgs/Header header  # the image's stamp, and the frame of the positions
MotionState[] states

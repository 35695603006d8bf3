# One object in one frame.

uint8 UNKNOWN=0    # never sent
uint8 TRACKED=1    # located in this frame
uint8 PREDICTED=2  # briefly occluded; the box and the position are extrapolated
uint8 LOST=3       # the selected target is not found; the box is its last, and every has_ field is false

uint32 id       # from 1, never reused while the node runs
uint8 state
string label
float32 score   # 0 to 1
Box box         # clipped to the image
bool truncated  # the box touches the image border

# The stamp of the last image in which it was TRACKED (the time of arrival, if that image had none).
builtin_interfaces/Time last_seen

# Radians from the optical axis, left positive.
bool has_bearing
float32 bearing

# The centre of the visible surface, in metres, in the array's position_frame. The covariance is row-major.
bool has_position
geometry_msgs/Point position
float32[9] position_covariance

# Metres per second, in the array's position_frame.
bool has_velocity
geometry_msgs/Vector3 velocity

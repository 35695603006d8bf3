# The position and the motion of one person, or of the selected object. An unknown value has a variance of 1e6.

uint32 track_id
geometry_msgs/PoseWithCovariance pose      # the centre of the visible surface; x is the last walking direction
geometry_msgs/TwistWithCovariance twist    # in the header's frame, and linear only
float32 height                             # metres, of the visible part
bool is_moving
float32 prediction_interval                # seconds to the first point below, and between the points
geometry_msgs/Point[] predicted_positions  # empty while the velocity is unknown

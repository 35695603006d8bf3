# The tracks in one image. One is sent for each image processed, even with no objects.

uint8 PERCEIVE=0  # every person is tracked
uint8 FOLLOW=1    # one selected target is tracked

std_msgs/Header header  # copied from the image
uint32 image_width
uint32 image_height
string position_frame   # the frame of positions and velocities
uint8 mode
uint32 selected_id      # 0 when perceiving
bool all_people         # false when only the target is listed
TrackedObject[] objects

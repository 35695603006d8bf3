# Why the selected target is, or is not, TRACKED. One is sent for each TrackedObjectArray.

uint8 NO_TARGET=0      # perceiving
uint8 FOLLOWING=1      # the target is TRACKED
uint8 OCCLUDED=2       # briefly unobserved, or behind someone who is still there
uint8 SEARCHING=3      # nothing in view could be the target
uint8 AMBIGUOUS=4      # something could be, but its probability is too low
uint8 TIMED_OUT=5      # reacquire_timeout has passed; only a new selection ends this
uint8 IMAGE_INVALID=6  # the image is blank or frozen

std_msgs/Header header  # copied from the image
uint32 track_id         # 0 when perceiving
string target_name      # empty unless saved or loaded
uint8 state
float32 probability     # that the reported box, or else the best candidate, is the target
uint32[] candidate_ids  # when AMBIGUOUS, the people who could be the target; selecting one resolves it

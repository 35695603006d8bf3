"""The checks of `utt doctor` that import without ROS. The camera checks are in `ros/tools/`."""

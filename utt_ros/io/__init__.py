"""Read and write images, video files, network streams, recordings and image messages. Needs no ROS."""

# x86-64 with an NVIDIA GPU. The wheels of PyTorch and TensorRT include CUDA, so the host needs only the driver.
# The Python is that of the ROS distribution: 3.12 for Jazzy, 3.10 for Humble.
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base

COPY . /workspace/src/utt_ros
RUN /workspace/src/utt_ros/docker/build.sh

ENV PATH=/opt/utt_ros/bin:$PATH NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["/workspace/src/utt_ros/docker/entrypoint.sh"]
CMD ["ros2", "launch", "utt_ros", "utt.launch.py"]

# A Jetson. ROS_DISTRO must be that of the robot's other nodes: Humble's can crash when Jazzy shares their domain.
ARG ROS_DISTRO=humble
# For an Orin on JetPack 6. JetPack 7 needs an image built for it.
ARG JAZZY_BASE=nvcr.io/nvidia/pytorch:25.06-py3-igpu

# JetPack 6.1 or 6.2: Ubuntu 22.04, Python 3.10 and TensorRT 10.3, with PyTorch as in docs/install.md.
FROM nvcr.io/nvidia/l4t-jetpack:r36.4.0 AS humble
ADD --checksum=sha256:1600cb8cc28258a39bffc1736a75bcbf52d1f2db371a4d020c1b187d2a5a083b \
    https://github.com/ros-infrastructure/ros-apt-source/releases/download/1.1.0/ros2-apt-source_1.1.0.jammy_all.deb \
    /tmp/ros2-apt-source.deb
# hadolint ignore=DL3008
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates libopenblas0 python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv --system-site-packages /opt/utt_ros \
    && /opt/utt_ros/bin/pip install --no-cache-dir --index-url https://pypi.jetson-ai-lab.io/jp6/cu126 \
        numpy==1.26.4 torch==2.8.0 torchvision==0.23.0

# Ubuntu 24.04 and Python 3.12, with NVIDIA's PyTorch and TensorRT.
FROM ${JAZZY_BASE} AS jazzy
ADD --checksum=sha256:35441f3092fd05773a3c397fab38661bec466584c7a1f1c05366579997cb5fe7 \
    https://github.com/ros-infrastructure/ros-apt-source/releases/download/1.1.0/ros2-apt-source_1.1.0.noble_all.deb \
    /tmp/ros2-apt-source.deb
# The image pins every library in it. scripts/install pins those that are built for the GPU.
ENV PIP_CONSTRAINT=""

# hadolint ignore=DL3006
FROM ${ROS_DISTRO}
ARG ROS_DISTRO
ENV ROS_DISTRO=${ROS_DISTRO} LANG=C.UTF-8

# The ROS repository keeps only the newest version of each package.
# hadolint ignore=DL3008
RUN dpkg -i /tmp/ros2-apt-source.deb \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        build-essential python3-colcon-common-extensions python3-rosdep "ros-${ROS_DISTRO}-ros-base" \
    && rosdep init \
    && rm -rf /var/lib/apt/lists/*

COPY . /workspace/src/utt_ros
RUN /workspace/src/utt_ros/docker/build.sh

ENV PATH=/opt/utt_ros/bin:$PATH
ENTRYPOINT ["/workspace/src/utt_ros/docker/entrypoint.sh"]
CMD ["ros2", "launch", "utt_ros", "utt.launch.py"]

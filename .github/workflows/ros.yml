name: ROS

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  wheels: # no ROS installation, on the Python in .python-version: 3.14
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # the runner has no GPU, and little disk
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: ./run test

  test:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy] # on their own Python: 3.10 and 3.12
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: ros:${{ matrix.distro }}
      options: --shm-size=2g # Fast DDS takes 64 MB for each process
    env:
      DEBIAN_FRONTEND: noninteractive
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # the runner has no GPU, and little disk
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          path: src/utt_ros

      - name: Install into a workspace, as docs/install.md does
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          apt-get update
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src -y
          src/utt_ros/scripts/install
          colcon build
          source install/setup.bash
          ros2 run utt_ros utt --help
          ros2 launch utt_ros utt.launch.py --show-args

      - name: Lint, type-check and test
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          apt-get install -y --no-install-recommends libgl1 xdotool xvfb
          src/utt_ros/run test

# Following a person with Nav2 on Jazzy: following_server -> velocity_smoother -> collision_monitor -> cmd_vel.
# launch/nav2_follow.launch.py starts them. Set the frames, the laser and the zones for your robot.

following_server:
  ros__parameters:
    base_frame: base_link
    fixed_frame: odom
    odom_topic: odom
    controller_frequency: 20.0
    transform_tolerance: 0.1
    detection_timeout: 0.5     # seconds until the last pose is stale; 2 by default
    max_retries: 0             # the server sends no stop command while it retries
    search_by_rotating: false
    skip_orientation: true     # target_pose has no orientation
    filter_coef: 0.5           # the newest pose's weight in each cycle; the default of 0.1 lags
    # The robot stops at 0.5 to 1.5 m. It cannot reverse, and outside the tolerances it drives forward in an arc.
    desired_distance: 1.0
    linear_tolerance: 0.5
    angular_tolerance: 0.4
    controller:
      use_collision_detection: false  # required by the server; collision_monitor checks for collisions
      v_linear_min: 0.1
      v_linear_max: 1.0        # m/s, walking speed; 0.25 by default
      v_angular_max: 1.0
      slowdown_radius: 2.0     # meters from the goal

velocity_smoother:
  ros__parameters:
    smoothing_frequency: 20.0
    max_velocity: [1.0, 0.0, 1.0]
    min_velocity: [0.0, 0.0, -1.0]  # no reversing, because the zones cover only the front
    max_accel: [0.8, 0.0, 2.0]
    max_decel: [-2.5, 0.0, -3.2]
    velocity_timeout: 0.2      # seconds; stops the robot if the server hangs or exits

collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    transform_tolerance: 0.2
    source_timeout: 0.5        # seconds without a scan, after which the robot stops
    polygons: [Stop, Slow]
    # For a robot 0.5 m across. Stop must reach past its front by the braking distance at half speed.
    Stop:
      type: polygon
      action_type: stop
      points: "[[0.6, 0.35], [0.6, -0.35], [0.0, -0.35], [0.0, 0.35]]"
      min_points: 3
    Slow:
      type: polygon
      action_type: slowdown
      slowdown_ratio: 0.5
      points: "[[1.3, 0.5], [1.3, -0.5], [0.0, -0.5], [0.0, 0.5]]"
      min_points: 3
    observation_sources: [scan]
    scan:
      type: scan
      topic: scan

lifecycle_manager_following:
  ros__parameters:
    autostart: true
    node_names: [collision_monitor, velocity_smoother, following_server]

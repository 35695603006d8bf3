cmake_minimum_required(VERSION 3.16)
project(utt_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Box.msg
  msg/MotionState.msg
  msg/MotionStateArray.msg
  msg/TargetStatus.msg
  msg/TrackedObject.msg
  msg/TrackedObjectArray.msg
  srv/DeleteTarget.srv
  srv/LoadTarget.srv
  srv/SaveTarget.srv
  srv/SelectTarget.srv
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs
)

# The generators have made a Python package of this name, so ament_python_install_package would collide
# with it. Add the sources to theirs.
ament_get_python_install_dir(python_dir)
install(DIRECTORY utt_ros/ DESTINATION ${python_dir}/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

install(PROGRAMS scripts/utt DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# For find_package(vkguest). It finds the prefix from its own place, so an installation can be moved.
cmake_policy(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/vkguestTargets.cmake")
get_filename_component(vkguest_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
vkguest_add_targets("${vkguest_PREFIX}")

# Builds the C and C++ examples against an installed vkguest, or with VKGUEST_SOURCE against a checkout or a git URL.
#
#     cmake -S examples -B build -DCMAKE_PREFIX_PATH=$HOME/.local && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(vkguest-examples LANGUAGES C CXX)

set(VKGUEST_SOURCE "" CACHE STRING "A checkout of vkguest, or its git URL")
if(IS_DIRECTORY "${VKGUEST_SOURCE}")
    add_subdirectory("${VKGUEST_SOURCE}" vkguest)
elseif(VKGUEST_SOURCE)
    include(FetchContent)
    FetchContent_Declare(vkguest GIT_REPOSITORY "${VKGUEST_SOURCE}" GIT_TAG HEAD)
    FetchContent_MakeAvailable(vkguest)
else()
    find_package(vkguest 0.1 REQUIRED)
endif()
find_package(Vulkan REQUIRED)

add_executable(dispatch c/dispatch.c)
target_link_libraries(dispatch PRIVATE vkguest::layer Vulkan::Vulkan)

add_executable(draw cpp/draw.cpp)
target_compile_features(draw PRIVATE cxx_std_17)
target_link_libraries(draw PRIVATE vkguest::layer Vulkan::Vulkan)

if(TARGET vkguest::static)
    add_executable(dispatch-static c/dispatch.c)
    target_compile_definitions(dispatch-static PRIVATE NO_LAYER)
    target_link_libraries(dispatch-static PRIVATE vkguest::static Vulkan::Vulkan)
endif()

get_target_property(manifests vkguest::layer VKGUEST_MANIFEST_DIR)
message(STATUS "If the loader does not find the layer, set VK_ADD_LAYER_PATH=${manifests}")

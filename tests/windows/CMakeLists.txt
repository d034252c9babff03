# pack.c with each of the two libraries, for scripts/check-windows.sh.
cmake_minimum_required(VERSION 3.21)
project(pack LANGUAGES C)
find_package(vkguest REQUIRED)

foreach(library layer static)
    add_executable(pack-${library} pack.c)
    target_include_directories(pack-${library} PRIVATE "${VULKAN_HEADERS}")
    target_link_libraries(pack-${library} PRIVATE vkguest::${library})
endforeach()

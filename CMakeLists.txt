# For add_subdirectory and FetchContent, and for installing where the scripts do not run. Cargo does the building.
cmake_minimum_required(VERSION 3.21)

file(STRINGS Cargo.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" VERSION "${version}")
project(vkguest VERSION ${VERSION} LANGUAGES C)

option(VKGUEST_BUILD_TOOL "Build the vkguest tool too" ${PROJECT_IS_TOP_LEVEL})
option(VKGUEST_INSTALL "Install vkguest with the project" ${PROJECT_IS_TOP_LEVEL})
set(VKGUEST_RUST_TARGET "" CACHE STRING "Rust's name for the platform, if it is not the one that cargo runs on")
set(VKGUEST_BUILT "" CACHE PATH "Take what cargo has built from this folder, and build nothing")

# The build lays the files out as an installation does, so that one file defines the targets for both.
set(prefix "${CMAKE_CURRENT_BINARY_DIR}/prefix")
include(cmake/vkguestTargets.cmake)
vkguest_name_files()

set(packages --package vkguest-layer)
set(files layer static ${vkguest_import_kind})
if(VKGUEST_BUILD_TOOL)
    list(APPEND packages --package vkguest-cli)
    list(APPEND files tool)
endif()

set(built "${VKGUEST_BUILT}")
set(commands "")
if(NOT built)
    find_program(VKGUEST_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" REQUIRED)
    set(target "${VKGUEST_RUST_TARGET}")
    if(NOT target AND MINGW AND CMAKE_SIZEOF_VOID_P EQUAL 8)
        set(target x86_64-pc-windows-gnu)
    elseif(NOT target AND CMAKE_CROSSCOMPILING)
        message(FATAL_ERROR "Set VKGUEST_RUST_TARGET to Rust's name for the platform")
    endif()
    if(target)
        list(APPEND packages --target ${target})
    endif()
    set(built "${CMAKE_CURRENT_BINARY_DIR}/cargo/${target}/release")
    list(APPEND commands
        COMMAND "${VKGUEST_CARGO}" build --release --locked ${packages} --target-dir "${CMAKE_CURRENT_BINARY_DIR}/cargo")
endif()

set(products "")
foreach(file IN LISTS files)
    list(APPEND products "${prefix}/${vkguest_${file}}")
    list(APPEND commands
        COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}/${cargo_${file}}" "${prefix}/${vkguest_${file}}")
endforeach()
file(MAKE_DIRECTORY "${prefix}/bin" "${prefix}/lib")
add_custom_target(vkguest_build ALL ${commands}
    BYPRODUCTS ${products} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" USES_TERMINAL VERBATIM)

configure_file(layer/include/vkguest.h "${prefix}/include/vkguest.h" COPYONLY)
configure_file(cmake/vkguestConfig.cmake "${prefix}/lib/cmake/vkguest/vkguestConfig.cmake" COPYONLY)
configure_file(cmake/vkguestTargets.cmake "${prefix}/lib/cmake/vkguest/vkguestTargets.cmake" COPYONLY)
configure_file(cmake/vkguestConfigVersion.cmake.in "${prefix}/lib/cmake/vkguest/vkguestConfigVersion.cmake" @ONLY)

# The loader sees a path only where it finds the system's own separator.
set(library "../../../${vkguest_layer}")
if(WIN32)
    string(REPLACE "/" "\\\\" library "${library}")
endif()
file(READ manifests/VkLayer_vkguest_translate.json manifest)
string(REPLACE "libvkguest_layer.so" "${library}" manifest "${manifest}")
file(WRITE "${prefix}/share/vulkan/explicit_layer.d/VkLayer_vkguest_translate.json" "${manifest}")

vkguest_add_targets("${prefix}" ${files})
foreach(file IN LISTS files)
    if(TARGET vkguest::${file})
        add_dependencies(vkguest::${file} vkguest_build)
    endif()
endforeach()

if(VKGUEST_INSTALL)
    install(DIRECTORY "${prefix}/" DESTINATION . USE_SOURCE_PERMISSIONS)
endif()

# The files of an installation, and the targets for them. docs/building.md describes those.

# Sets vkguest_KIND to each file's path in a prefix, and cargo_KIND to the name that Cargo gives it.
macro(vkguest_name_files)
    set(cargo_tool "vkguest${CMAKE_EXECUTABLE_SUFFIX}")
    set(vkguest_tool "bin/${cargo_tool}")
    set(cargo_static "${CMAKE_STATIC_LIBRARY_PREFIX}vkguest_layer${CMAKE_STATIC_LIBRARY_SUFFIX}")
    set(vkguest_static "lib/${CMAKE_STATIC_LIBRARY_PREFIX}vkguest${CMAKE_STATIC_LIBRARY_SUFFIX}")
    if(WIN32)
        set(cargo_layer vkguest_layer.dll)
        set(vkguest_layer "bin/${cargo_layer}")
        set(vkguest_import_kind import)
        if(MINGW)
            set(cargo_import libvkguest_layer.dll.a)
            set(vkguest_import "lib/${cargo_import}")
        else()
            set(cargo_import vkguest_layer.dll.lib)
            set(vkguest_import lib/vkguest_layer.lib)
        endif()
    else()
        set(cargo_layer "libvkguest_layer${CMAKE_SHARED_LIBRARY_SUFFIX}")
        set(vkguest_layer "lib/${cargo_layer}")
        set(vkguest_import_kind "")
    endif()
endmacro()

# Defines a target for each file in `prefix` that exists, or whose kind is among the other arguments.
function(vkguest_add_targets prefix)
    if(TARGET vkguest::layer)
        return()
    endif()
    vkguest_name_files()
    add_library(vkguest::layer SHARED IMPORTED GLOBAL)
    set_target_properties(vkguest::layer PROPERTIES
        IMPORTED_LOCATION "${prefix}/${vkguest_layer}"
        INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
        VKGUEST_MANIFEST_DIR "${prefix}/share/vulkan/explicit_layer.d")
    if(WIN32)
        set_target_properties(vkguest::layer PROPERTIES IMPORTED_IMPLIB "${prefix}/${vkguest_import}")
        set(system_libraries advapi32 dbghelp ntdll userenv ws2_32)
    elseif(ANDROID)
        set(system_libraries dl log m)
    else()
        set(system_libraries pthread ${CMAKE_DL_LIBS} m)
    endif()

    if("static" IN_LIST ARGN OR EXISTS "${prefix}/${vkguest_static}")
        add_library(vkguest::static STATIC IMPORTED GLOBAL)
        set_target_properties(vkguest::static PROPERTIES
            IMPORTED_LOCATION "${prefix}/${vkguest_static}"
            INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
            INTERFACE_LINK_LIBRARIES "${system_libraries}")
    endif()
    if("tool" IN_LIST ARGN OR EXISTS "${prefix}/${vkguest_tool}")
        add_executable(vkguest::tool IMPORTED GLOBAL)
        set_target_properties(vkguest::tool PROPERTIES IMPORTED_LOCATION "${prefix}/${vkguest_tool}")
    endif()
endfunction()

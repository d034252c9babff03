#!/usr/bin/env bash
# Usage: check-windows.sh ARCHIVE BUILT
# Runs the Windows ARCHIVE under Wine, and compares what it gives with the Linux build in the folder BUILT.
set -euo pipefail
(($# == 2)) || { sed -n '2,3s/^# //p' "$0" >&2; exit 2; }
archive=$(realpath "$1") linux=$(realpath "$2")
cd "$(dirname "$0")/.."
source scripts/dependencies.sh
need_packages cmake gcc-mingw-w64-x86-64-win32 libvulkan-dev unzip wine wine64

work=$(mktemp -d)
export WINEPREFIX=$work/wine WINEDEBUG=-all
trap 'wineserver --kill || true; rm -rf "$work"' EXIT
unzip -q "$archive" -d "$work/un packed"
windows=$(echo "$work/un packed"/*)
mkdir "$work/system"
x86_64-w64-mingw32-gcc -shared tests/windows/bcryptprimitives.c -o "$work/system/bcryptprimitives.dll"
export WINEPATH="$work/system;$windows/bin"

# Each is a folder of captures or of shader files.
for inputs in captures/{graphics,geometry,tessellation,maxwell,latte} dxbc dxil; do
    # Some fixtures are there to be refused, so the two may fail, and alike.
    "$linux/vkguest" translate "tests/fixtures/$inputs" -o "$work/linux/$inputs" >/dev/null 2>&1 || true
    wine "$windows/bin/vkguest.exe" translate "tests/fixtures/$inputs" -o "$work/windows/$inputs" >/dev/null 2>&1 || true
    diff -r "$work"/{linux,windows}/"$inputs"
done
echo "$(find "$work/windows" -name '*.spv' | wc -l) shaders give the same SPIR-V under Wine"

# MinGW must see Vulkan's headers, and none of the others beside them.
mkdir "$work/headers"
ln -s /usr/include/{vulkan,vk_video} "$work/headers"
cmake -S tests/windows -B "$work/build" -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc \
    -DCMAKE_PREFIX_PATH="$windows" -DVULKAN_HEADERS="$work/headers" >/dev/null
cmake --build "$work/build" >/dev/null
cc tests/windows/pack.c -o "$work/pack" -Ilayer/include -L"$linux" -Wl,-rpath,"$linux" -lvkguest_layer
"$work/pack" >"$work/expected"
for library in layer static; do
    wine "$work/build/pack-$library.exe" 2>/dev/null | tr -d '\r' | cmp - "$work/expected"
done
echo "A C program packs, binds and translates the same under Wine, with either library"

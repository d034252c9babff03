#!/usr/bin/env bash
# Usage: install.sh [--prefix DIR] [--built DIR]
# Installs the layer, its manifest, the static library, the C header, the files for pkg-config and CMake, and the tool.
#   --prefix DIR  where to install (default: /usr/local for root, ~/.local for others)
#   --built DIR   in a checkout, take the tool and the libraries from DIR rather than build them
set -euo pipefail
source "$(dirname "$0")/prefix.sh"
read_arguments "$@"
cd "$(dirname "$0")/.."

if ! mkdir -p "$prefix" || [[ ! -w $prefix ]]; then
    echo "$0: cannot write to $prefix; choose another --prefix" >&2
    exit 1
fi
# A release archive is laid out already.
if [[ -f Cargo.toml ]]; then
    stage "$prefix"
elif [[ ! $prefix -ef . ]]; then
    for file in "${FILES[@]}"; do
        install -D -m "$(stat -c %a "$file")" "$file" "$prefix/$file"
    done
fi

echo "Installed vkguest in $prefix. Enable it with VK_INSTANCE_LAYERS=VK_LAYER_VKGUEST_translate."
searched=:${XDG_DATA_HOME:-$HOME/.local/share}:${XDG_DATA_DIRS:-/usr/local/share:/usr/share}:
if [[ ${searched//\/:/:} != *":$prefix/share:"* ]]; then
    echo "The Vulkan loader does not search that prefix, so also set:"
    printf '  export VK_ADD_LAYER_PATH=%q\n' "$prefix/${MANIFEST%/*}"
fi
printf 'To check it, run: %q doctor\n' "$prefix/bin/vkguest"

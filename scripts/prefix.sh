# shellcheck shell=bash disable=SC2034  # The variables are for the scripts that source this one.
# What an installation holds, and where. install.sh, uninstall.sh and package.sh source this file.

MANIFEST=share/vulkan/explicit_layer.d/VkLayer_vkguest_translate.json
FILES=(bin/vkguest lib/libvkguest_layer.so lib/pkgconfig/vkguest.pc include/vkguest.h "$MANIFEST")

# Both are on the loader's search path.
if ((EUID == 0)); then prefix=/usr/local; else prefix=$HOME/.local; fi
built=

usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

# Sets `prefix`, as an absolute path, and `built`.
read_arguments() {
    while (($#)); do
        case $1 in
            --prefix=* | --built=*) set -- "${1%%=*}" "${1#*=}" "${@:2}"; continue ;;
            --prefix) prefix=${2-} ;;
            --built) built=${2-} ;;
            -h | --help) usage; exit ;;
            *) echo "$0: unknown argument $1" >&2; usage >&2; exit 2 ;;
        esac
        [[ -n ${2-} ]] || { echo "$0: $1 needs a folder" >&2; exit 2; }
        shift 2
    done
    prefix=$(realpath -m -- "$prefix")
    [[ -z $built ]] || built=$(realpath -m -- "$built")
}

version() {
    sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml
}

# Lays the files out under $1, from the checkout that is the current folder. The tree can be moved.
stage() {
    if [[ -z $built ]]; then
        source scripts/dependencies.sh
        need_packages build-essential ca-certificates curl libvulkan1
        need_rust
        cargo build --release --locked -p vkguest-cli -p vkguest-layer
        built=${CARGO_TARGET_DIR:-target}/release
    fi
    install -D "$built/vkguest" "$1/bin/vkguest"
    install -D "$built/libvkguest_layer.so" "$1/lib/libvkguest_layer.so"
    install -D -m 644 layer/include/vkguest.h "$1/include/vkguest.h"
    sed "s/@VERSION@/$(version)/" layer/vkguest.pc.in | install -D -m 644 /dev/stdin "$1/lib/pkgconfig/vkguest.pc"
    sed 's|"libvkguest_layer.so"|"../../../lib/libvkguest_layer.so"|' "manifests/${MANIFEST##*/}" |
        install -D -m 644 /dev/stdin "$1/$MANIFEST"
}

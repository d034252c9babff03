# shellcheck shell=bash disable=SC2034  # The variables are for the scripts that source this one.
# What an installation holds, and where. install.sh, uninstall.sh and package.sh source this file.

MANIFEST=share/vulkan/explicit_layer.d/VkLayer_vkguest_translate.json
COMPLETIONS=(bash:bash-completion/completions/vkguest fish:fish/vendor_completions.d/vkguest.fish zsh:zsh/site-functions/_vkguest)
FILES=(
    bin/vkguest lib/libvkguest_layer.so lib/libvkguest.a lib/pkgconfig/vkguest{,-static}.pc include/vkguest.h "$MANIFEST"
    lib/cmake/vkguest/vkguest{Config,ConfigVersion,Targets}.cmake "${COMPLETIONS[@]/#*:/share/}"
)
WINDOWS_TARGET=x86_64-pc-windows-gnu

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
    local each
    for each in vkguest vkguest-static; do
        with_version "layer/$each.pc.in" "$1/lib/pkgconfig/$each.pc"
    done
    for each in "${COMPLETIONS[@]}"; do
        "$built/vkguest" completions "${each%%:*}" | write "$1/share/${each#*:}"
    done
    stage_common "$1" ../../../lib/libvkguest_layer.so
}

# The same for Windows, which finds a program's libraries beside it.
stage_windows() {
    source scripts/dependencies.sh
    need_packages llvm-19
    if [[ -z $built ]]; then
        need_packages build-essential ca-certificates curl
        need_rust
        need_windows_target
        cargo build --release --locked -p vkguest-cli -p vkguest-layer --target "$WINDOWS_TARGET"
        built=${CARGO_TARGET_DIR:-target}/$WINDOWS_TARGET/release
    fi
    install -D -t "$1/bin" "$built"/{vkguest.exe,vkguest_layer.dll}
    install -D -m 644 -t "$1/lib" "$built/libvkguest_layer.dll.a"
    # MSVC's linker wants an import library of its own kind.
    {
        echo EXPORTS
        llvm-readobj-19 --coff-exports "$built/vkguest_layer.dll" | sed -n 's/^ *Name: \(vkguest_\)/\1/p'
    } | llvm-dlltool-19 -m i386:x86-64 -d /dev/stdin -D vkguest_layer.dll -l "$1/lib/vkguest_layer.lib"
    # The loader sees a path only where it finds a backslash. Each is doubled for JSON.
    stage_common "$1" '..\\..\\..\\bin\\vkguest_layer.dll'
}

# stage_common PREFIX LIBRARY: what every system gets, with a manifest that has the path LIBRARY.
stage_common() {
    install -D -m 644 "$built/libvkguest_layer.a" "$1/lib/libvkguest.a"
    install -D -m 644 -t "$1/include" layer/include/vkguest.h
    install -D -m 644 -t "$1/lib/cmake/vkguest" cmake/*.cmake
    with_version cmake/vkguestConfigVersion.cmake.in "$1/lib/cmake/vkguest/vkguestConfigVersion.cmake"
    local manifest
    manifest=$(<"manifests/${MANIFEST##*/}")
    printf '%s\n' "${manifest/libvkguest_layer.so/"$2"}" | write "$1/$MANIFEST"
}

with_version() {
    sed "s/@VERSION@/$(version)/" "$1" | write "$2"
}

write() {
    install -D -m 644 /dev/stdin "$1"
}

# shellcheck shell=bash disable=SC2034  # The variables are for the scripts that source this one.
# Functions that install what is missing. run.sh, test.sh and .ci/run source this file.

BUILD_PACKAGES=(build-essential ca-certificates curl libvulkan1 mesa-vulkan-drivers)
TEST_PACKAGES=(
    chromium-common glslang-tools libvulkan-dev llvm-19 pkg-config spirv-tools
    vkd3d-compiler vulkan-tools vulkan-validationlayers xauth xvfb
)

fail() {
    echo "$0: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# Installs those of the given Debian packages that are not installed.
need_packages() {
    if ! has apt-get; then
        echo "$0: there is no apt-get here; make sure that you have the equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        has sudo || fail "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Puts on the PATH a Rust that is as new as Cargo.toml asks. Debian 12's is too old.
need_rust() {
    local wanted found
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    found=$(rustc --version 2>/dev/null | cut -d' ' -f2) || true
    if [[ -n $found ]] && printf '%s\n' "$wanted" "$found" | sort --version-sort --check=quiet; then
        return
    fi
    echo "Installing Rust, since $wanted or later is needed"
    if has rustup; then
        rustup toolchain install stable
    else
        curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
    fi || fail "cannot install Rust; see https://rustup.rs"
    export RUSTUP_TOOLCHAIN=stable
}

# Installs lavapipe 26, which has the extensions that Debian's lacks, where the tests look for it.
need_lavapipe_26() {
    local prefix=${VKGUEST_TEST_LAVAPIPE_26:-$HOME/.cache/vkguest/lavapipe-26} installer
    [[ ! -d $prefix/share/vulkan/icd.d ]] || return 0
    for installer in micromamba mamba conda; do
        if has $installer; then
            $installer create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge 'mesa-lavapipe=26'
            return
        fi
    done
    fail "some tests need conda-forge's mesa-lavapipe 26: install micromamba (https://mamba.readthedocs.io) and run this again"
}

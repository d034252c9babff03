# shellcheck shell=bash disable=SC2034  # The variables are for the scripts that source this one.
# Functions that install what is missing. The other scripts and .ci/run source this file.

BUILD_PACKAGES=(build-essential ca-certificates curl libvulkan1 mesa-vulkan-drivers)
TEST_PACKAGES=(
    chromium-common cmake glslang-tools libvulkan-dev llvm-19 pkg-config python3-venv spirv-tools
    vkd3d-compiler vulkan-tools vulkan-validationlayers xauth xvfb
)
# Tools that are installed for this project alone. The tests look for their drivers here.
TOOLS=${VKGUEST_TEST_TOOLS:-$HOME/.cache/vkguest}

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
    local found
    OLDEST_RUST=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    found=$(rustc --version 2>/dev/null | cut -d' ' -f2) || true
    if [[ -n $found ]] && printf '%s\n' "$OLDEST_RUST" "$found" | sort --version-sort --check=quiet; then
        return
    fi
    echo "Installing Rust, since $OLDEST_RUST or later is needed"
    if has rustup; then
        rustup toolchain install stable
    else
        curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
    fi || fail "cannot install Rust; see https://rustup.rs"
    export RUSTUP_TOOLCHAIN=stable
}

# Adds what builds for Windows. Rust's library for it comes from rustup.
need_windows_target() {
    need_packages gcc-mingw-w64-x86-64-win32
    [[ -d $(rustc --print target-libdir --target x86_64-pc-windows-gnu) ]] || rustup target add x86_64-pc-windows-gnu
}

# Installs Python packages, given as pip's arguments, into the virtual environment $TOOLS/python.
need_python() {
    [[ -x $TOOLS/python/bin/pip ]] || python3 -m venv "$TOOLS/python"
    "$TOOLS/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# need_conda FOLDER SPEC...: installs packages of conda-forge into FOLDER, unless that has been done.
need_conda() {
    local folder=$1
    shift
    [[ ! -f $folder/installed ]] || return 0
    echo "Installing $*"
    need_python py-rattler==0.28.0
    "$TOOLS/python/bin/python" scripts/conda_install.py "$folder" "$@"
    touch "$folder/installed"
}

# Lavapipe 26 has the extensions that Debian's lacks.
need_lavapipe_26() {
    LAVAPIPE_26=${VKGUEST_TEST_LAVAPIPE_26:-$TOOLS/lavapipe-26}
    [[ -d $LAVAPIPE_26/share/vulkan/icd.d ]] || need_conda "$LAVAPIPE_26" mesa-lavapipe=26
}

# Debian's validation layer and spirv-val do not know the newer drivers' extensions.
need_validators() {
    need_conda "$TOOLS/validators" vulkan-validation-layers=1.4.341 spirv-tools=2026.4
}

# Unpacks AMD's driver from Debian 12's backports, with the library that stands in for a GPU.
# The system's packages and apt's own state stay as they are.
need_radv() {
    local folder=$TOOLS/radv mirror work package
    [[ ! -d $folder ]] || return 0
    has apt-get || fail "some tests need Mesa 25's RADV and its DRM shim in $folder; see docs/testing.md"
    echo "Unpacking RADV from bookworm-backports"
    # shellcheck disable=SC2016  # apt expands it.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
    [[ -n $mirror ]] || fail "apt has no source for Debian 12, whose RADV some tests need; see docs/testing.md"
    mkdir -p "$TOOLS"
    work=$(mktemp -d "$folder.XXXXXX")
    mkdir -p "$work/lists/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm-backports main" >"$work/list"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=1)
    chmod a+rx "$work"
    "${apt[@]}" update
    (cd "$work" && "${apt[@]}" download {libdrm2,libdrm-amdgpu1,mesa-drm-shim,mesa-vulkan-drivers}/bookworm-backports)
    for package in "$work"/*.deb; do
        dpkg-deb --extract "$package" "$work/root"
    done
    mkdir "$work/radv"
    cp -a "$work"/root/usr/lib/*/{libdrm*,libamdgpu_noop_drm_shim.so,libvulkan_radeon.so} "$work/radv"
    sed 's|"library_path":[^,]*\.so"|"library_path": "./libvulkan_radeon.so"|' \
        "$work"/root/usr/share/vulkan/icd.d/radeon_icd*.json >"$work/radv/icd.json"
    mv "$work/radv" "$folder"
    rm -r "$work"
}

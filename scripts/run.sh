#!/usr/bin/env bash
# Installs what is missing, builds, and draws a scene from its GCN code through the layer.
# Arguments go to `vkguest replay`; `--device NAME` picks a device other than lavapipe.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/dependencies.sh

need_packages "${BUILD_PACKAGES[@]}"
need_rust
cargo build --release --locked -p vkguest-cli -p vkguest-layer

export VKGUEST_DEVICE=${VKGUEST_DEVICE:-llvmpipe}
"${CARGO_TARGET_DIR:-target}/release/vkguest" replay tests/fixtures/captures/graphics/lit-mesh-aco \
    --check --out "$PWD/out/lit-mesh" "$@"

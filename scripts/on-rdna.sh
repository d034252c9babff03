#!/usr/bin/env bash
# Runs a command whose only Vulkan driver is RADV, on a stand-in for an RDNA 2 GPU that compiles and executes nothing.
# AMDGPU_GPU_ID picks another GPU, such as navi31 or polaris10.
set -euo pipefail
source "$(dirname "$0")/dependencies.sh"

need_radv >&2
radv=$TOOLS/radv
export LD_LIBRARY_PATH=$radv LD_PRELOAD=$radv/libamdgpu_noop_drm_shim.so VK_DRIVER_FILES=$radv/icd.json
export AMDGPU_GPU_ID=${AMDGPU_GPU_ID:-navi21} NODEVICE_SELECT=1
exec "$@"

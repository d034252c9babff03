#!/usr/bin/env bash
# Usage: package.sh [--built DIR]
# Makes the release archive dist/vkguest-VERSION-ARCH-linux.tar.gz, and prints its path.
# It runs where it is unpacked, and its scripts/install.sh installs it without a compiler.
#   --built DIR   take vkguest and libvkguest_layer.so from DIR rather than build them
# VKGUEST_DIST names a folder other than dist.
set -euo pipefail
source "$(dirname "$0")/prefix.sh"
read_arguments "$@"
dist=$(realpath -m -- "${VKGUEST_DIST:-$(dirname "$0")/../dist}")
cd "$(dirname "$0")/.."

name=vkguest-$(version)-$(uname -m)-linux
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage "$work/$name" >&2
cp -r --parents LICENSE-* ./*.md docs examples scripts/{install,uninstall,prefix}.sh "$work/$name"
cp -r tests/fixtures/captures/graphics/lit-mesh-aco "$work/$name/examples/lit-mesh"
mkdir -p "$dist"
tar -C "$work" --owner=0 --group=0 --sort=name -czf "$dist/$name.tar.gz" "$name"
echo "$dist/$name.tar.gz"

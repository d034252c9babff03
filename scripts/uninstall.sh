#!/usr/bin/env bash
# Usage: uninstall.sh [--prefix DIR]
# Removes the files that install.sh put in the prefix, and no others.
set -euo pipefail
source "$(dirname "$0")/prefix.sh"
read_arguments "$@"

removed=0
for file in "${FILES[@]}"; do
    if [[ -e $prefix/$file ]]; then
        rm -- "$prefix/$file"
        removed=$((removed + 1))
    fi
done
if ((removed)); then echo "Removed vkguest from $prefix."; else echo "vkguest is not installed in $prefix."; fi

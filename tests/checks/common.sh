# shellcheck shell=bash
# Sourced by each check: strict mode, the checkout as $root and working directory, and a $scratch.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cd "$root"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || fail "$*"$'\n'"$output"
}

# build_preset PRESET DIRECTORY [CMAKE OPTION...], of only $target if that is set.
build_preset() {
    quietly cmake -S "${source:-$root}" --preset "$1" -G Ninja -B "$2" -DCREW_WERROR=ON "${@:3}"
    quietly cmake --build "$2" ${target:+--target "$target"} -- --quiet
}

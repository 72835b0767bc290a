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

# built PRESET [TARGET]: brings build/PRESET up to date, for checks that can share an ordinary build.
built() { quietly ./run build "$@"; }

# copy_tree DIRECTORY: what a build needs, in a new directory.
copy_tree() {
    mkdir "$1"
    cp -r CHANGELOG.md CMakeLists.txt CMakePresets.json LICENSE run cmake include lib examples \
        tests bench "$1"
}

# Prints the version that the headers state.
header_version() {
    awk '/^#define CREW_VERSION_(MAJOR|MINOR|PATCH) / { print $3 }' include/crew/base.h | paste -sd.
}

declare -A release_commits=(
    [1.0.0]=aaad3d95b312756458a57ac80b5de3023a0012a2
    [1.1.0]=2955c534579183c7f00e0cd3d3cc7f7db9383559
)

# unpack_release VERSION DIRECTORY. Fails, and says so, in a checkout that lacks the history.
unpack_release() {
    local commit=${release_commits[$1]}
    if ! git cat-file -e "$commit^{tree}" 2>/dev/null; then
        echo "SKIPPED: what needs release $1, whose commit ${commit:0:7} is not in this checkout"
        return 1
    fi
    mkdir "$2"
    git archive "$commit" | tar -x -C "$2" || fail "cannot unpack release $1"
}

# extract_snippets TREE DIRECTORY
# Writes each C or C++ block of TREE's README and docs to a file that is named for its page and line,
# such as docs-guide.md-14.c. A text block that comes next goes to docs-guide.md-14.expected.
extract_snippets() {
    mkdir "$2"
    (cd "$1" && awk -v out="$2" '
        /^```/ && file { close(file); file = ""; next }
        /^```(c|cpp)$/ {
            name = FILENAME; gsub("/", "-", name); last = out "/" name "-" FNR
            file = last "." substr($0, 4); next
        }
        /^```text$/ && last { file = last ".expected"; last = ""; next }
        file { print > file; next }
        NF { last = "" }' README.md docs/*.md)
}

# run_snippets DIRECTORY COMPILER-ARGUMENT...
# Builds and runs each program that extract_snippets wrote, and compares what it prints.
run_snippets() {
    local snippet build_it count=0 failed=()
    for snippet in "$1"/*.c*; do
        build_it=(gcc -std=c11)
        [[ $snippet == *.c ]] || build_it=(g++ -std=c++17)
        if ! "${build_it[@]}" -pthread "$snippet" "${@:2}" -o "$scratch/snippet" ||
            ! timeout 60 "$scratch/snippet" >"$scratch/printed" ||
            { [[ -f ${snippet%.*}.expected ]] && ! diff "${snippet%.*}.expected" "$scratch/printed"; }; then
            failed+=("${snippet##*/}")
        fi
        count=$((count + 1))
    done
    ((${#failed[@]} == 0)) || fail "${1##*/}: these failed, or printed something else: ${failed[*]}"
    echo "${1##*/}: $count ok"
}

# run_public_tests TREE INCLUDE_DIRECTORY LINK_ARGUMENT...
# Builds and runs each unit test of TREE that needs no private header, with no help from CMake.
run_public_tests() {
    local tree=$1 programs=$scratch/public-tests test flags libraries names=()
    read -ra flags < <(pkg-config --cflags check libuv)
    read -ra libraries < <(pkg-config --libs check libuv)
    flags+=(-std=c11 -D_GNU_SOURCE -pthread -I"$2" -I"$tree/tests/support")
    mkdir "$programs"
    (cd "$programs" && gcc "${flags[@]}" -O1 -c "$tree"/tests/support/*.c && ar rc support.a ./*.o)
    for test in "$tree"/tests/unit/*.c; do
        includes_private_header "$tree" "$test" || names+=("$(basename "$test" .c)")
    done
    printf '%s\n' "${names[@]}" | quietly xargs -P "$(nproc)" -I @NAME@ gcc "${flags[@]}" \
        "$tree/tests/unit/@NAME@.c" "$programs/support.a" "${@:3}" "${libraries[@]}" -o "$programs/@NAME@"
    # Many of the tests mostly wait.
    # shellcheck disable=SC2016 # for the inner shell
    printf '%s\n' "${names[@]/#/$programs/}" | xargs -P "$((2 * $(nproc)))" -n 1 \
        sh -c 'output=$("$0" 2>&1) || { echo "$output" >&2; exit 1; }' || fail "unit tests of $tree"
    echo "${#names[@]} programs of unit tests passed"
}

# includes_private_header TREE FILE
includes_private_header() {
    local header
    while read -r header; do
        [[ ! -f $1/lib/$header && ! -f $1/lib/platform/$header ]] || return 0
    done < <(sed -n 's/^#include "\(.*\)"/\1/p' "$2")
    return 1
}

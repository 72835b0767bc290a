# shellcheck shell=bash
# What the tests of each share. A test's lines are often scripts, for `each bash -c` to run.
# shellcheck source-path=SCRIPTDIR source=harness.bash
source "$(dirname "${BASH_SOURCE[0]}")/harness.bash"

export -f await fail

lines() { printf '%s\n' "$@"; }

expect_lines() { # FILE LINE...
    expect_equal "$(cat "$1" && echo .)" "$(lines "${@:2}" .)"
}

has_lines() { # COUNT FILE
    [[ -e $2 ]] && (($(wc -l <"$2") >= $1))
}
export -f has_lines

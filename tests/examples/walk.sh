#!/usr/bin/env bash
# walk, checked by du.
project=$(realpath "$(dirname "$0")/../..")
# shellcheck source-path=SCRIPTDIR source=harness.bash
source "$(dirname "$0")/harness.bash"

# Root can read any folder, so root runs most of these tests as nobody. That user may not reach the
# build, and gets a copy of the program and of crew if it is a shared library.
as_user=()
if ((EUID == 0)); then
    umask 022
    chmod 755 "$scratch"
    ldd "$program" | awk '/libcrew/ { print $3 }' | xargs install -t "$scratch" "$program"
    program=$scratch/walk
    as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups env LD_LIBRARY_PATH="$scratch")
fi

status_of() { # COMMAND..., whose output goes to ./out and ./err
    local status=0
    "$@" >out 2>err || status=$?
    echo "$status"
}

# Before coreutils 9.2, du also counted the size of each folder. This takes those off again.
todays_du() { # PATH
    local status=0 line folders=0
    line=$("${as_user[@]}" du -sb -- "$1") || status=$?
    if [[ $(du -sb "$scratch/no-files") != 0* ]]; then
        folders=$("${as_user[@]}" find "$1" -type d -printf '%s\n' |
            awk '{ sum += $1 } END { printf "%.0f", sum }') || ((status != 0))
    fi
    printf '%s\t%s\n' $((${line%%$'\t'*} - folders)) "$1"
    return "$status"
}
mkdir -p "$scratch/no-files/inner" # on some file systems an empty folder has no size

expect_same_as_du() { # PATH [WORKERS]
    local status expected actual
    status=$(status_of todays_du "$1")
    expected=$(<out)
    for workers in ${2:-1 8}; do
        actual=$(status_of "${as_user[@]}" "$program" -j "$workers" -- "$1")
        ((actual == status)) || fail "status $actual where du gave $status: $(<err)"
        expect_equal "$(<out)" "$expected"
    done
    ((status != 0)) || cmp err /dev/null
}

make_tree() {
    mkdir -p tree/{a,b,c}/{d,e,empty} outside
    seq 1000 | tee tree/{a,b,c}/{d,e}/file tree/{.hidden,...} $'tree/odd \n\xff' \
        outside/file >tree/linked
    for folder in tree/{a,b,c}/{d,e}; do
        ln tree/linked "$folder/hard"
    done
    ln outside/file tree/linked-from-outside
    ln -s ../outside tree/to-folder
    ln -s linked tree/to-file
    ln -s nowhere tree/dangling
    ln -s .. tree/a/circle
    ln -P tree/dangling tree/b/hard-link-to-a-symbolic-one
    mkfifo tree/pipe
    truncate -s 5G tree/sparse
}

make_unreadable_tree() {
    make_tree
    chmod 000 tree/a/d
    chmod 444 tree/b # its names can be listed, but not looked up
    chmod 111 tree/c/e
}

# Each entry gives walk a long error to print, in ./folders from a job each and in ./files from one.
entries=2000
make_noisy_trees() {
    mkdir folders files
    seq -f folders/%0200g "$entries" | xargs mkdir -m 000
    seq -f files/%0200g "$entries" | xargs touch
    chmod 444 files
}

# Its errors go to a pipe that holds only a fraction of them, which makes the pipe a gate.
start_gated_walk() { # ENV-OPTION ARGUMENT...
    rm -f gate
    mkfifo gate
    "${as_user[@]}" env "$1" "$program" "${@:2}" >out 2>gate &
    walker=$!
    exec {gate}<gate
    read -r -u "$gate" line
    echo "$line" >err
    # Once the pipe is full, walk cannot end by itself.
    dd if=/dev/zero of=gate bs=1 oflag=nonblock 2>filling && fail "the pipe never filled"
    expect_text filling "Resource temporarily unavailable"
}

open_gate() { # EXPECTED-STATUS
    local status=0
    tr -d '\0' <&"$gate" >>err
    wait "$walker" || status=$?
    expect_equal "$status" "$1"
}

expect_stopped_early() { # PATH REASON
    expect_text err "walk: the total is partial: $2"
    grep -qxE $'[0-9]+\t'"$1" out
    (($(wc -l <err) < entries / 2)) || fail "it went on for $(wc -l <err) entries"
}

# SIGINT is bit 1 of the mask, and the handler removes itself.
has_handled_sigint() {
    (((0x$(awk '/^SigCgt/ { print $2 }' "/proc/$walker/status") & 2) == 0))
}

test_counts_files_and_links_but_not_folders() {
    mkdir -p tree/{a/b,empty}
    printf 12345 >tree/a/b/file
    ln -s abc tree/link
    mkfifo tree/pipe
    expect_equal "$("$program" tree)" $'8\ttree'
}

test_matches_du_on_usr() {
    exec {lock}<"$project"
    flock -s "$lock" # keeps `./run need` from installing packages meanwhile
    expect_same_as_du /usr 4
}

test_matches_du_with_hard_links_symbolic_links_and_sparse_files() {
    make_tree
    for path in tree tree/ "$PWD/tree/a" tree/{linked,to-folder,to-folder/,dangling,pipe,a/empty}; do
        expect_same_as_du "$path"
    done
    (cd tree && "$program" | cmp - <(todays_du .))
}

test_matches_du_past_the_longest_path_and_with_few_descriptors() {
    mkdir -p "deep/$(seq -s / -f %0100g 150)" wide/{1..300}/inner
    find deep -type d -empty -execdir ln -s target link ';'
    echo text | tee wide/{1..300}/inner/file >/dev/null
    ulimit -n 32
    expect_same_as_du deep
    expect_same_as_du wide
}

test_names_what_is_unreadable_and_counts_the_rest_as_du_does() {
    make_unreadable_tree
    expect_same_as_du tree
    for path in a/d/ b/d b/e c/e/; do
        expect_text err "walk: cannot read tree/$path: Permission denied"
    done
    expect_text err "the total is partial: some of it cannot be read"
    expect_same_as_du tree/a/d
}

test_a_missing_path_is_an_error() {
    expect_failure 1 "cannot read missing: No such file or directory" missing >out
    expect_failure 1 "No such file or directory" '' >out
}

test_strict_stops_at_the_first_error() {
    make_noisy_trees
    for path in folders files; do
        expect_equal "$(status_of "${as_user[@]}" "$program" -j 4 --strict "$path")" 1
        expect_equal "$(grep -c 'Permission denied' err)" 1
        expect_stopped_early "$path" "stopped at the first error"
    done
}

# One worker takes the folders level by level, so it meets the error before the file.
test_strict_counts_nothing_after_the_error() {
    mkdir -p tree/{closed,a/b}
    truncate -s 1G tree/a/b/file
    chmod 000 tree/closed
    expect_equal "$(status_of "${as_user[@]}" "$program" -j 1 --strict tree)" 1
    (($(cut -f1 out) < 1024 ** 3))
}

test_strict_and_a_distant_timeout_change_nothing_on_a_readable_tree() {
    make_tree
    "$program" --strict --timeout 1000 tree | cmp - <(todays_du tree)
}

test_timeout_stops_waiting_jobs_and_running_ones() {
    make_noisy_trees
    for path in folders files; do
        start_gated_walk -- -j 2 --timeout 0.2 "$path"
        sleep 0.5 # the time that has to run out
        open_gate 1
        expect_stopped_early "$path" "timed out"
    done
}

test_ctrl_c_stops_waiting_jobs_and_running_ones() {
    make_noisy_trees
    for path in folders files; do
        start_gated_walk --default-signal=INT -j 2 "$path"
        kill -INT "$walker"
        await has_handled_sigint
        open_gate 130
        expect_stopped_early "$path" interrupted
    done
}

test_a_second_ctrl_c_ends_it_while_it_is_blocked() {
    make_noisy_trees
    start_gated_walk --default-signal=INT folders
    kill -INT "$walker"
    await has_handled_sigint
    kill -INT "$walker"
    await test ! -e "/proc/$walker"
    open_gate 130
}

test_an_ignored_sigint_stays_ignored() {
    make_noisy_trees
    start_gated_walk --ignore-signal=INT folders
    kill -INT "$walker"
    open_gate 1
    expect_equal "$(grep -c '^walk: cannot read folders/[0-9]*/: Permission denied$' err)" "$entries"
}

test_of_the_standard_descriptors_it_needs_only_output() {
    make_unreadable_tree
    "${as_user[@]}" "$program" tree <&- 2>&- >total && fail "it succeeded"
    expect_same_as_du tree
    cmp total out
    expect_failure 1 "cannot write to standard output: Bad file descriptor" outside >&-
    expect_failure 1 "No space left on device" outside >/dev/full
}

test_refuses_bad_options() {
    for seconds in 0 -1 soon 5s nan inf 1000001 ''; do
        expect_failure 2 "--timeout must be a number of seconds above 0" --timeout "$seconds"
    done
    expect_failure 2 "-j must be a number from 1 to 4096" -j 0
    expect_failure 2 "unrecognized option '--all'" --all
    expect_failure 2 "'b' is a second" a b
}

run_tests

#!/usr/bin/env bash
# pgzip, checked by gzip.
# shellcheck source-path=SCRIPTDIR source=harness.bash
source "$(dirname "$0")/harness.bash"

block=$((256 * 1024))
seq 400000 >"$scratch/text"

expect_round_trip() { # FILE OPTION...
    "$program" "${@:2}" "$1" >packed.gz
    gzip -d <packed.gz | cmp - "$1"
}

test_round_trips_empty_tiny_and_block_sized_files() {
    for size in 0 1 100 $((block - 1)) $block $((block + 1)) $((2 * block)) $((5 * block)); do
        head -c "$size" ../text >input
        expect_round_trip input -p 1 -1
    done
}

test_round_trips_incompressible_data() {
    head -c $((3 * block + 17)) /dev/urandom >input
    for level in -1 -6 -9; do
        expect_round_trip input "$level"
    done
}

test_output_does_not_depend_on_the_workers() {
    expect_round_trip ../text -p 1
    "$program" -p2 ../text | cmp - packed.gz
    "$program" -p 16 ../text | cmp - packed.gz
}

test_reads_standard_input_through_short_reads() {
    "$program" -1 ../text >expected.gz
    dd if=../text bs=997 status=none | "$program" -1 | cmp - expected.gz
    "$program" -1 - <../text | cmp - expected.gz
    "$program" </dev/null | gzip -d | cmp - /dev/null
}

# The last trailer counts every byte only if there is one member.
test_writes_one_gzip_member() {
    "$program" -1 ../text >packed.gz
    expect_equal "$(tail -c 4 packed.gz | od -An -tu4 --endian=little | xargs)" "$(wc -c <../text)"
}

# Unprimed, each of the eight blocks would have to spell out the random bytes again.
test_blocks_refer_back_to_the_block_before() {
    head -c 16384 /dev/urandom >piece
    for _ in {1..128}; do echo piece; done | xargs cat >input
    expect_round_trip input
    (($(wc -c <packed.gz) < 3 * 16384))
}

test_size_is_within_one_percent_of_pigz() {
    cat /usr/include/*.h >large
    head -c 300 large >small
    for input in large small; do
        (($("$program" -p2 "$input" | wc -c) * 100 <= $(pigz -p2 <"$input" | wc -c) * 101))
    done
}

test_a_higher_level_packs_tighter() {
    cat /usr/include/std*.h >input
    (($("$program" -9 input | wc -c) < $("$program" -1 input | wc -c)))
}

test_memory_does_not_grow_with_the_input() {
    local pid feed early late
    mkfifo pipe
    "$program" -p2 -1 pipe >packed.gz &
    pid=$!
    exec {feed}>pipe
    head -c 16M /dev/zero >&"$feed"
    early=$(awk '/^VmHWM/ { print $2 }' "/proc/$pid/status")
    head -c 96M /dev/zero >&"$feed"
    late=$(awk '/^VmHWM/ { print $2 }' "/proc/$pid/status")
    exec {feed}>&-
    wait "$pid"
    ((late - early < 8192)) || fail "the peak grew from $early to $late KiB"
    expect_equal "$(gzip -d <packed.gz | wc -c)" $((112 * 1024 * 1024))
}

test_names_an_unreadable_file_and_writes_nothing() {
    mkdir folder
    expect_failure 1 "cannot open missing: No such file or directory" missing >out
    expect_failure 1 "cannot read folder: Is a directory" folder >>out
    cmp out /dev/null
}

# shellcheck disable=SC2094 # the mistake under test
test_refuses_to_write_to_its_own_input() {
    ulimit -f 20000 # or a failure would fill the disk
    head -c 4M /dev/urandom | tee original >input
    ln input link
    expect_failure 1 "input is also the output" -p 1 input >>input
    expect_failure 1 "link is also the output" -p 1 link 1<>input
    expect_failure 1 "standard input is also the output" -p 1 <input >>input
    cmp input original
    "$program" </dev/null >/dev/null
}

test_reports_a_full_disk() {
    expect_failure 1 "No space left on device" ../text >/dev/full
    expect_failure 1 "No space left on device" </dev/null >/dev/full
}

test_stops_when_a_write_fails_with_blocks_in_flight() {
    trap '' XFSZ
    ulimit -f 1024
    expect_failure 1 "cannot write to standard output: File too large" /dev/urandom >out
}

test_refuses_bad_options() {
    for workers in 0 -1 two 2x 4097 ''; do
        expect_failure 2 "-p must be a number from 1 to 4096, not '$workers'" -p "$workers"
    done
    expect_failure 2 "requires an argument" -p
    expect_failure 2 "invalid option -- '0'" -0
    expect_failure 2 "'b' is a second" a b
}

test_refuses_to_write_to_a_terminal() {
    on_terminal ../text >screen && fail "it succeeded"
    expect_text screen "standard output is a terminal"
}

test_closed_standard_input_is_an_error_only_if_it_is_read() {
    expect_round_trip ../text -1 <&-
    expect_failure 1 "cannot read standard input: Bad file descriptor" <&- >out
    expect_failure 1 "/dev/stdin" /dev/stdin <&- >>out
    cmp out /dev/null
}

test_closed_standard_output_is_an_error() {
    expect_failure 1 "cannot write to standard output: Bad file descriptor" ../text >&-
}

test_closed_standard_error_changes_no_output() {
    expect_round_trip ../text -1 2>&-
}

test_a_trace_has_each_block_on_the_row_of_a_worker() {
    local blocks=$(($(wc -c <../text) / block + 1)) began=${EPOCHREALTIME/./}
    "$program" -p 3 --trace trace.json ../text >packed.gz
    jq -e --argjson blocks "$blocks" --argjson elapsed $((${EPOCHREALTIME/./} - began)) '
        map(select(.ph == "M")) as $rows | map(select(.ph == "X")) |
        ($rows | map(.args.name)) == ["worker 0", "worker 1", "worker 2"] and
        length == $blocks and map(.tid) - ($rows | map(.tid)) == [] and
        all(.name == "deflate" and .cat == "pgzip" and .dur > 0 and .ts + .dur < $elapsed) and
        all(.args.waited_us >= 0 and .args.waited_us <= .ts) and
        (group_by(.tid) | map(sort_by(.ts) | .[1:] as $next | range($next | length) as $i |
            .[$i].ts + .[$i].dur <= $next[$i].ts + 0.001) | all)' trace.json >/dev/null
    "$program" ../text | cmp - packed.gz
}

test_a_trace_is_whole_after_a_failure() {
    trap '' XFSZ
    ulimit -f 1024
    expect_failure 1 "File too large" --trace trace.json /dev/urandom >out
    jq -e 'map(select(.ph == "X")) | length >= 4' trace.json >/dev/null
}

test_a_trace_that_cannot_be_written_is_an_error() {
    expect_failure 1 "cannot create no/trace: No such file" --trace no/trace ../text >out
    cmp out /dev/null
    expect_failure 1 "cannot write to /dev/full: No space left" -1 --trace /dev/full ../text >out
    gzip -d <out | cmp - ../text
}

test_a_trace_never_replaces_the_input_or_the_output() {
    echo precious >input
    ln -s input link
    expect_failure 2 "link is the input or the output" --trace link input >out
    expect_failure 2 "is the input or the output" --trace link <input >out
    expect_failure 2 "is the input or the output" --trace /dev/stdout input >out
    expect_equal "$(<input)" precious
}

test_a_trace_takes_the_place_of_no_closed_descriptor() {
    expect_failure 1 "standard output: Bad file descriptor" --trace output.json <../text >&-
    "$program" --trace error.json <. >out 2>&- && fail "it succeeded"
    expect_failure 1 "standard input: Bad file descriptor" --trace input.json <&- >out
    jq -es 'map(.[0].ph) == ["M", "M", "M"]' {output,error,input}.json >/dev/null
}

run_tests

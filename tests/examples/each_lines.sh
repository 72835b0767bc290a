#!/usr/bin/env bash
# each: its input, its output, its options and its failures.
# shellcheck disable=SC2016 # the commands' own shells expand these
# shellcheck source-path=SCRIPTDIR source=each.bash
source "$(dirname "$0")/each.bash"

expect_arguments() { # INPUT, with backslash escapes; EXPECTED; OPTION...
    expect_equal "$(printf %b "$1" | "$program" "${@:3}" printf '[%s]')" "$2"
}

repeated() { # COUNT CHARACTER
    head -c "$1" /dev/zero | tr '\0' "$2"
}

# Each command waits for the one after it, so all three run at once and end in reverse.
test_output_is_whole_and_in_the_order_of_the_input() {
    touch 4.done
    lines 1 2 3 | "$program" -j 3 bash -c \
        'echo "$0 begins"; echo "$0 warns" >&2; await test -e $(($0 + 1)).done
         seq 50000; echo "$0 ends"; touch "$0.done"' >out 2>err
    for number in 1 2 3; do
        lines "$number begins" "$(seq 50000)" "$number ends"
    done | cmp - out
    expect_lines err {1..3}" warns"
}

test_many_lines_keep_their_order() {
    seq 1000 | "$program" -j 8 echo | cmp - <(seq 1000)
}

test_no_more_run_at_once_than_j() {
    mkdir running
    seq 30 | "$program" -j 3 bash -c \
        'touch "running/$0"; echo >>started; await has_lines 3 started
         ls running | wc -l; rm "running/$0"' >counts
    (($(sort -n counts | tail -n 1) <= 3))
}

test_a_slow_line_does_not_keep_later_ones_from_running() {
    lines 'await has_lines 100 later' 'echo >>later '{1..100} | "$program" -j 2 bash -c
}

test_a_line_is_answered_before_the_input_ends() {
    # shellcheck disable=SC2094 # the input waits for the output
    { lines first && await has_lines 1 out; } | "$program" echo >out
    expect_lines out first
}

test_a_line_is_one_argument_and_stays_text() {
    lines '$(touch ran); `touch ran` | > ran' "it's \"so\" \\n" '  * ' -n --help '%s {}' \
        $'naïve \xff\t日本語' $'a\rb' >in
    "$program" printf '%s\n' <in >out
    cmp in out
    [[ ! -e ran ]]
}

test_options_after_the_command_are_its_own() {
    echo text >-n
    expect_equal "$(lines -n | "$program" cat --)" text
    expect_equal "$(lines x | "$program" echo -j --halt)" "-j --halt x"
}

test_line_endings_marks_and_blank_lines_make_no_difference() {
    local mark='\xef\xbb\xbf'
    for input in 'a b\nc\n' 'a b\nc' 'a b\r\nc\r\n' 'a b\r\nc\r' "${mark}a b\n${mark}c\n" \
        '\n\na b\n \t\n\r\nc\n\n' "$mark\r\na b\r\r\nc"; do
        expect_arguments "$input" '[a b][c]'
    done
    expect_arguments '' ''
    expect_arguments "$mark" ''
}

test_with_0_a_name_is_kept_exactly() {
    mkdir tree
    touch $'tree/two\nlines' $'tree/return\r' 'tree/ ' tree/-x
    find tree -print0 | "$program" -0 printf '%s\0' | cmp - <(find tree -print0)
    expect_arguments '\xef\xbb\xbfa\0\0 \0last' $'[\xef\xbb\xbfa][ ][last]' -0
}

test_a_zero_byte_names_its_cause_and_ends_the_input() {
    printf 'a\nb\0c\nd\n' | expect_failure 1 "line 2, which has a zero byte. Use -0" echo >out
    expect_lines out a
    for input in 'a\0\n\0' '\xff\xfea\0\n\0' '\xff\xfe\x2d\x4e\n\0' '\xfe\xff\0a\0\n'; do
        printf %b "$input" | expect_failure 1 UTF-16 echo >out
        expect_lines out
    done
}

test_lines_that_end_in_carriage_returns_alone_are_refused() {
    printf 'a\rb\r' | expect_failure 1 "carriage returns and no newline" echo >out
    expect_text err "nothing was run"
    expect_lines out
}

test_a_line_that_is_too_long_fails_alone_and_is_never_cut() {
    lines "$(repeated 131071 a)"$'\r' "$(repeated 131072 b)" "$(repeated 1M c)" last >in
    expect_failure 1 "2 of 4 failed" --attempts 3 --delay 1000 bash -c 'echo "${#1}"' - <in >out
    expect_lines out 131071 4
    expect_text err "line 2 ($(repeated 60 b)...): cannot run bash: Argument list too long"
}

test_a_command_cannot_read_the_input() {
    seq 100000 | sed '3,$s/.*//' | "$program" -j 1 bash -c 'cat; echo "$0"' >out
    expect_lines out 1 2
}

test_opening_the_output_by_name_loses_nothing() {
    lines 'echo a; echo b >/dev/stdout; echo c >&2; echo d >/dev/stderr' |
        "$program" bash -c >out 2>err
    expect_lines out a b
    expect_lines err c d
}

test_a_command_gets_no_other_descriptor() {
    seq 200 | sed 's,.*,/proc/self/fd,' >in
    "$program" -j 8 bash -c 'head -c 5000 /dev/zero | tr "\0" "\n"; ls -m "$0"' <in >out
    expect_equal "$(sort -u out | xargs)" "$(bash -c 'ls -m /proc/self/fd' | xargs)"
}

test_a_command_has_no_signal_blocked_and_ignores_only_what_each_did() {
    lines /proc/self/status | "$program" grep SigBlk >out
    expect_lines out $'SigBlk:\t0000000000000000'
    lines 'yes | true; echo "${PIPESTATUS[0]}"' | env --default-signal=PIPE "$program" bash -c >out
    expect_lines out 141
}

test_the_failed_lines_are_named_at_the_end() {
    printf '%s\0' 'exit 3' '' 'kill -KILL $$' $'echo partial\nfalse' 'echo last >&2' |
        expect_failure 1 failed -0 bash -c >out
    expect_lines out partial
    expect_lines err last 'each: line 1 (exit 3): exit status 3' \
        'each: line 3 (kill -KILL $$): signal 9 (Killed)' \
        'each: line 4 (echo partial\x0afalse): exit status 1' 'each: 3 of 4 failed'
}

test_a_long_list_of_failures_is_complete_even_with_nowhere_to_keep_it() {
    for folder in . missing; do
        seq 300 | TMPDIR=$folder expect_failure 1 "300 of 300 failed" false
        expect_equal "$(sort -u err | grep -c 'exit status 1')" 300
    done
}

test_a_status_is_kept_even_if_sigchld_was_ignored() {
    lines a | env --ignore-signal=CHLD "$program" true
}

test_a_command_that_cannot_run_is_not_retried_or_tried_on_every_line() {
    seq 100 >in
    expect_failure 1 "cannot run no-such-program: No such file or directory" \
        -j 1 --attempts 5 --delay 1000 no-such-program <in
    expect_text err "1 of 1 failed"
    expect_failure 1 "cannot run ./in: Permission denied" --attempts 5 --delay 1000 ./in <in
}

test_a_retry_prints_the_last_output_and_every_error() {
    local attempt='echo >>"$0"; n=$(wc -l <"$0"); echo "$0 out $n"; echo "$0 err $n" >&2; ((n == $0))'
    lines 2 9 | expect_failure 1 failed --attempts 3 --delay 0.01 bash -c "$attempt" >out
    expect_lines out "2 out 2" "9 out 3"
    expect_lines err "2 err "{1,2} "9 err "{1,2,3} \
        "each: line 2 (9): exit status 1, after 3 attempts" "each: 1 of 2 failed"
}

test_the_delay_doubles() {
    lines 'date +%s.%N >>times; false' | expect_failure 1 "4 attempts" --attempts 4 --delay 0.1 sh -c
    awk 'NR > 1 && $1 - last < 0.1 * 2 ^ (NR - 2) { exit 1 } { last = $1 }' times
}

test_a_line_that_waits_to_retry_lets_others_run() {
    lines 'echo first >>order; test -e ready' 'echo second >>order; touch ready' >in
    "$program" -j 1 --attempts 9 --delay 0.1 bash -c <in
    expect_equal "$(tail -n 2 order | xargs)" "second first"
}

test_the_rate_spaces_the_starts() {
    local began=${EPOCHREALTIME/./}
    seq 11 | "$program" -j 11 --rate 20 true
    ((${EPOCHREALTIME/./} - began >= 500000))
}

# The input never ends, and the first line outlasts the second.
test_halt_starts_no_more_and_lets_the_running_finish() {
    mkfifo pipe
    exec 9<>pipe
    lines 'await test -s pid; await test ! -e "/proc/$(<pid)"; await is_halted; echo whole' \
        'await is_reading; echo $$ >pid; exit 7' 'touch ran' >&9
    expect_failure 1 "nothing after line 2 was run" -j 2 --halt bash -c <pipe >out
    expect_lines out whole
    expect_text err "exit 7): exit status 7"
    [[ ! -e ran ]]
}

# Each job that waits has an eventfd: the commands, the reader and the one for signals.
waiting_jobs() { find "/proc/$PPID/fd" -lname '*eventfd*' 2>/dev/null | wc -l; }
is_reading() { (($(waiting_jobs) == 4)); }
is_halted() { (($(waiting_jobs) == 2)); }
export -f waiting_jobs is_reading is_halted

peak_kib='awk "/VmHWM/ { print \$2 }" /proc/$PPID/status'

# AddressSanitizer holds freed memory back, unless it is told not to.
expect_steady_memory() { # The input has $peak_kib as two of its lines.
    ASAN_OPTIONS+=:quarantine_size_mb=0 "$program" -j 1 sh -c | tr -d '\0' >peaks
    { read -r before && read -r after; } <peaks
    ((after - before < 10000)) || fail "it grew from $before KiB to $after"
}

test_memory_does_not_grow_with_the_output() {
    lines "$peak_kib" 'head -c 100M /dev/zero' "$peak_kib" | expect_steady_memory
}

test_memory_does_not_grow_with_the_input() {
    local comment
    comment=$(repeated 60000 '#')
    for count in 300 700; do
        seq "$count" | sed "s/^/$comment/"
        lines "$peak_kib"
    done | expect_steady_memory
}

test_large_outputs_wait_within_a_low_limit_on_descriptors() {
    mkdir spools
    ulimit -n 64
    seq 100 | TMPDIR=spools "$program" -j 2 bash -c \
        '(($0 > 1)) || sleep 0.5; seq 2000; seq 2000 >&2' >out 2>err
    expect_equal "$(cat out err | wc -l)" 400000
    rmdir spools
    expect_failure 1 "raise ulimit -n" -j 100 true </dev/null
}

test_output_that_cannot_be_kept_is_an_error() {
    lines 5 100000 5 >in
    TMPDIR=missing expect_failure 1 "line 2 (100000): cannot keep its output in TMPDIR: No such" \
        -j 1 seq <in >/dev/null
    ulimit -f 100
    expect_failure 1 "cannot keep its output in TMPDIR: File too large" -j 1 seq <in >/dev/null
}

test_standard_descriptors_that_do_not_work_are_errors() {
    lines a | expect_failure 1 "cannot write to standard output: No space left" echo >/dev/full
    lines a | expect_failure 1 "cannot write to standard output: Bad file descriptor" echo >&-
    expect_failure 1 "cannot read standard input: Bad file descriptor" echo <&-
    expect_failure 1 "cannot read standard input: Is a directory" echo <.
    lines a | "$program" true >&- 2>&-
}

test_it_does_not_append_to_its_own_input() {
    lines a >in
    # shellcheck disable=SC2094 # the mistake under test
    expect_failure 1 "also the output" echo <in >>in
    expect_lines in a
}

test_a_bad_command_line_runs_nothing() {
    expect_failure 2 usage:
    expect_failure 2 usage: --nonsense touch ran
    for option in -j --attempts --timeout --delay --rate; do
        for value in 0 -1 '' x 1x nan inf 1e99; do
            expect_failure 2 "$option must be a number" "$option" "$value" touch ran <<<a
        done
    done
    [[ ! -e ran ]]
    "$program" --help >out
    expect_text out --attempts
}

run_tests

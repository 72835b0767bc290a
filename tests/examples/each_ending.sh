#!/usr/bin/env bash
# each: timeouts, signals, and the processes that commands leave.
# shellcheck disable=SC2016 # the commands' own shells expand these
# shellcheck source-path=SCRIPTDIR source=each.bash
source "$(dirname "$0")/each.bash"

# A process that adds itself to ./pids, and stays. It ends by itself if a test fails.
stay() { # [WRAPPER...]
    "$@" sh -c 'echo $$ >>pids; exec sleep 100'
}
export -f stay

expect_all_gone() { # COUNT
    expect_equal "$(wc -l <pids)" "$1"
    while read -r pid; do
        [[ ! -e /proc/$pid ]] || fail "process $pid is left"
    done <pids
}

# Sets $each. Its input is ./pipe, which never ends.
start_each() { # OPTION...
    env --default-signal "${wrapper[@]}" "$program" "$@" bash -c <pipe 2>err &
    each=$!
}
wrapper=()

give_lines() { # LINE...
    mkfifo pipe
    exec 9<>pipe
    lines "$@" >&9
}

expect_ended_by() { # SIGNAL
    local status=0
    await test ! -e "/proc/$each"
    wait "$each" || status=$?
    expect_equal "$status" $((128 + $(kill -l "$1")))
}

# The timeout must not come before the children exist. It is long enough on a busy machine.
test_a_timeout_ends_a_command_with_its_children() {
    lines 'echo before; stay & stay timeout 100 & stay setsid & stay' 'echo next' |
        expect_failure 1 "stay): timed out" --timeout 3 bash -c >out
    expect_lines out before next
    expect_text err "1 of 2 failed"
    expect_all_gone 4
}

test_a_timeout_covers_a_child_that_holds_the_output() {
    lines 'stay &' 'exec >&- 2>&-; stay' | expect_failure 1 "2 of 2 failed" -j 2 --timeout 3 bash -c
    expect_equal "$(grep -c 'timed out' err)" 2
    expect_all_gone 2
}

test_each_attempt_has_a_timeout_of_its_own_which_waiting_does_not_use_up() {
    lines 'test -e tried || { touch tried; stay; }; echo again' 'echo waited' |
        "$program" -j 1 --timeout 3 --attempts 2 --delay 0.01 bash -c >out
    expect_lines out again waited
    expect_all_gone 1
}

test_a_timeout_ends_a_command_that_prints_without_end() {
    lines 'while :; do echo more; done' | expect_failure 1 "timed out" --timeout 0.2 sh -c >/dev/null
}

test_a_signal_ends_the_commands_and_then_each() {
    ulimit -c 0
    for signal in INT TERM HUP QUIT; do
        rm -f pipe pids
        give_lines 'echo done' 'echo begun; stay & stay setsid & stay' stay 'touch ran'
        start_each -j 2 --attempts 3 --delay 0.01 >out
        await has_lines 4 pids
        kill "-$signal" "$each"
        expect_ended_by "$signal"
        expect_all_gone 4
        expect_lines out "done" begun
        expect_text err "line 3 (stay): interrupted"
        expect_text err "nothing after line 3 was run"
        [[ ! -e ran ]]
    done
}

test_a_command_may_clean_up_after_sigterm_even_if_it_was_suspended() {
    give_lines 'trap "seq 50000; exit" TERM; echo $$ >>pids; kill -STOP $$; stay'
    start_each >out
    await has_lines 1 pids
    await grep -q '^State:.T' "/proc/$(<pids)/status"
    kill -INT "$each"
    expect_ended_by INT
    seq 50000 | cmp - out
}

test_sigkill_follows_if_sigterm_is_ignored() {
    give_lines 'trap "" TERM; stay & stay setsid & stay' '(trap "" TERM; stay) & wait'
    start_each -j 2
    await has_lines 4 pids
    kill -INT "$each"
    expect_ended_by INT
    expect_all_gone 4
}

test_a_signal_does_not_wait_for_a_retry_or_for_the_rate() {
    give_lines 'echo $$ >>pids; exit 3' 'touch ran'
    start_each --attempts 2 --delay 1000 --rate 0.001
    await has_lines 1 pids
    await test ! -e "/proc/$(<pids)"
    kill -TERM "$each"
    expect_ended_by TERM
    expect_text err "exit 3): exit status 3"
    [[ ! -e ran ]]
}

test_a_signal_works_while_nobody_reads_the_output() {
    mkfifo stalled
    exec 8<>stalled
    give_lines 'seq 1000000' stay
    start_each -j 1 >stalled
    await has_lines 1 pids
    kill -TERM "$each"
    expect_ended_by TERM
    expect_all_gone 1
}

test_under_nohup_a_hang_up_changes_nothing() {
    give_lines
    wrapper=(nohup)
    start_each >out
    lines 'echo before' >&9
    await has_lines 1 out
    kill -HUP "$each"
    lines 'echo after' >&9
    await has_lines 2 out
    kill -TERM "$each"
    expect_ended_by TERM
}

test_a_closed_pipe_ends_the_commands_and_then_each() {
    mkfifo closed
    give_lines 'await has_lines 1 pids; await test -e gone; echo text' stay
    : <closed &
    local reader=$!
    start_each -j 2 >closed
    wait "$reader"
    touch gone
    expect_ended_by PIPE
    expect_all_gone 1
}

test_output_from_a_child_that_outlives_the_command_is_kept() {
    lines '{ await grep -q "^State:.Z" /proc/$$/status; echo late; } & echo early' 'echo next' |
        "$program" bash -c >out
    expect_lines out early late next
}

test_what_a_command_leaves_in_the_background_is_ended() {
    lines 'stay &>/dev/null & await has_lines 1 pids' 'test ! -e "/proc/$(<pids)"' \
        'stay setsid &>/dev/null & await has_lines 2 pids' | "$program" -j 1 bash -c
    expect_all_gone 2
}

test_an_orphan_that_exits_does_not_stay_a_zombie() {
    give_lines 'setsid -f sh -c "echo \$\$ >>pids"'
    start_each
    await has_lines 1 pids
    await orphan_is_reaped
    kill -TERM "$each"
    expect_ended_by TERM
}

orphan_is_reaped() {
    lines true >&9
    [[ ! -e /proc/$(<pids) ]]
}

test_a_child_that_it_inherits_is_left_alone() {
    lines a | bash -c '{ await test -e finished; echo >survived; } & exec "$0" true' "$program"
    touch finished
    await test -e survived
}

test_a_command_that_asks_the_terminal_fails_instead_of_hanging() {
    lines /dev/tty >in
    on_terminal "cat <in" >out || true
    expect_text out "line 1 (/dev/tty): exit status 1"
}

run_tests

#!/usr/bin/env bash
# The server under pressure: full queues, hang-ups, slow clients and shortages.
# shellcheck source-path=SCRIPTDIR source=server_gate.bash
source "$(dirname "$0")/server_gate.bash"

trickle_until_answered() {
    send x
    read -r -t 0 -u "$socket"
}

cpu_ticks() {
    awk '{ print $14 + $15 }' "/proc/$server/stat"
}

test_a_full_queue_gives_503_while_health_still_answers() {
    start_gated_server --capacity 2
    queue_a_request waiting
    expect_status 503 /gzip --data x
    expect_text headers "Retry-After: 1"
    expect_status 200 /health
    stats_show '.gzip | .refused == 1 and .running == 1 and .pending == 1'
    hang_up "$gate"
    expect_answered waiting
    expect_status 200 /gzip --data x
    stop_server
}

test_a_job_that_waited_too_long_gives_503() {
    start_gated_server --queue-wait 500
    queue_a_request late
    await stats_show '.gzip.oldest_wait_ns > 500e6'
    hang_up "$gate"
    wait "$client"
    expect_text late.headers "HTTP/1.1 503"
    expect_text late.headers "Retry-After: 1"
    stats_show '.gzip.expired == 1'
    stop_server
}

test_hanging_up_cancels_a_pending_job_and_a_running_one() {
    start_gated_server
    queue_a_request waiting
    hang_up "$client"
    await stats_show '.gzip | .cancelled == 1 and .pending == 0 and .running == 1'
    hang_up "$gate"
    await stats_show '.connections == 1 and (.gzip | .cancelled == 2 and .succeeded == 0)'
    stop_server
}

test_a_hang_up_stops_the_jobs_that_a_request_fanned_out() {
    start_server --workers 2 --body-limit 40000000 --deadline 600000
    post_in_background ../slow fanned /levels
    await stats_show '.gzip.running == 2'
    hang_up "$client"
    await stats_show '.connections == 1 and .gzip.running == 0'
    stop_server
}

# The second request has a deadline and a group of its own.
test_the_deadline_stops_a_running_job_and_the_connection_goes_on() {
    start_server --level 9 --body-limit 40000000 --deadline 500
    fetch /gzip --data-binary @../slow -o first -w '%{http_code} ' --next "${curl_options[@]}" \
        "$url/gzip" --data x -o second -w '%{http_code} %{num_connects}' >statuses
    expect_equal "$(<statuses)" "503 200 0"
    expect_text first "the deadline passed"
    stats_show '.gzip | .running == 0 and .failed == 1 and .succeeded == 1'
    stop_server
}

test_a_hang_up_stops_pipelined_work_too() {
    start_gated_server
    connect
    send 'GET /health HTTP/1.1\r\nHost: t\r\n\r\nPOST /gzip HTTP/1.1\r\nHost: t\r\n\r\nGET /health HTTP/1.0\r\n\r\n'
    await stats_show '.gzip.pending == 1'
    disconnect "$socket"
    await stats_show '.connections == 2 and .gzip.cancelled == 1 and .health.accepted == 1'
    hang_up "$gate"
    stop_server
}

test_hanging_up_in_mid_request_or_mid_reply_frees_the_connection() {
    start_server --level 1 --transfer-timeout 600000
    connect
    send 'POST /gzip HTTP/1.0\r\nContent-Length: 100\r\n\r\nhalf'
    disconnect "$socket"
    post_without_reading
    disconnect "$socket"
    await stats_show '.connections == 1'
    stop_server
}

test_idle_connections_time_out() {
    start_server --idle-timeout 500
    expect_replies '' ''
    expect_replies 200 'GET /health HTTP/1.1\r\nHost: t\r\n\r\n'
    stop_server
}

test_half_sent_requests_time_out_with_408() {
    start_server --transfer-timeout 100
    expect_replies 408 'GET /hea'
    expect_replies 408 'POST /gzip HTTP/1.0\r\nContent-Length: 100\r\n\r\nhalf'
    stop_server
}

test_a_trickle_does_not_put_off_the_timeout() {
    start_server --transfer-timeout 300
    connect
    send 'GET /health HTTP/1.0\r\nEndless: '
    await trickle_until_answered
    read_to_end
    expect_equal "$(statuses_in_reply)" 408
    stop_server
}

test_a_slow_reader_delays_nobody_and_gets_everything() {
    start_server --level 1
    post_without_reading
    expect_status 200 /gzip --data x
    read_to_end
    body_of_reply | gzip -d | cmp - large
    stop_server
}

test_a_reader_that_stalls_times_out() {
    start_server --level 1 --transfer-timeout 1500
    post_without_reading
    await stats_show '.connections == 1'
    stop_server
}

test_clients_past_the_connection_limit_wait_their_turn() {
    local sockets=()
    start_server --connections 2
    for _ in 1 2 3; do
        connect
        sockets+=("$socket")
    done
    for socket in "${sockets[@]:1}"; do
        send 'GET /stats HTTP/1.0\r\n\r\n'
        read_to_end
        expect_equal "$(body_of_reply | jq .connections)" 2
    done
    disconnect "${sockets[0]}"
    stop_server
}

test_running_out_of_descriptors_neither_spins_nor_ends_it() {
    local sockets=() before
    start_server
    prlimit --pid "$server" --nofile=20:
    for _ in {1..25}; do
        connect
        sockets+=("$socket")
    done
    await grep -q "Too many open files" err.log
    before=$(cpu_ticks)
    sleep 0.5 # the span over which its CPU time is measured
    (($(cpu_ticks) - before < $(getconf CLK_TCK) / 10)) || fail "it spins"
    expect_equal "$(wc -l <err.log)" 1

    # No connection closes, so only its own retry can find that descriptors are back.
    prlimit --pid "$server" --nofile=100:
    await stats_show '.connections == 26'
    for socket in "${sockets[@]}"; do
        disconnect "$socket"
    done
    stop_server
}

# A thread that left one of them open would take the signal, and its default action ends the server.
test_every_thread_blocks_the_signals_that_it_handles() {
    local handled=0 name masks
    for name in INT TERM USR1 USR2; do
        handled=$((handled | 1 << ($(kill -l "$name") - 1)))
    done
    start_server --workers 2
    expect_status 200 /gzip --data x
    mapfile -t masks < <(awk '/^SigBlk/ { print $2 }' "/proc/$server/task/"*/status)
    ((${#masks[@]} >= 4))
    for mask in "${masks[@]}"; do
        (((0x$mask & handled) == handled)) || fail "a thread blocks only $mask"
    done
    stop_server
}

test_it_outlives_the_reader_of_its_log() {
    mkfifo log
    : >out.log
    env --default-signal=PIPE "$program" --port 0 --workers 2 >out.log 2>log &
    : <log
    await_server $!
    kill -USR1 "$server" # which it logs
    await limit_is_one
    stop_server
}

limit_is_one() { fetch /metrics | grep -x 'crew_queue_limit{.*"gzip"} 1' >/dev/null; }

is_stopped() { grep -q '^State:.T' "/proc/$server/status"; }

# epoll_wait then fails with EINTR, although the server has no signal handler.
test_it_goes_on_after_being_stopped_and_continued() {
    start_server
    expect_status 200 /health
    kill -STOP "$server"
    await is_stopped
    kill -CONT "$server"
    expect_status 200 /health
    stop_server
}

# Otherwise the log could be written to whatever took number 2, such as a client's socket.
test_closed_standard_input_and_error_are_not_used_for_anything_else() {
    : >out.log
    "$program" --port 0 <&- >out.log 2>&- &
    await_server $!
    expect_status 200 /gzip --data x
    expect_equal "$(readlink "/proc/$server/fd/"{0,2} | xargs)" "/ /"
    stop_server
}

test_closed_standard_output_is_an_error() {
    expect_failure 1 "cannot write to standard output: Bad file descriptor" --port 0 >&-
}

run_tests

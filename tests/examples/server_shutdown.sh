#!/usr/bin/env bash
# How the server ends after SIGTERM or SIGINT.
# shellcheck source-path=SCRIPTDIR source=server_gate.bash
source "$(dirname "$0")/server_gate.bash"

refuses_connections() {
    ! (connect) 2>/dev/null
}

test_sigterm_stops_accepting_and_answers_what_was_accepted() {
    start_gated_server --grace 600000
    queue_a_request waiting
    connect
    send 'POST /gzip HTTP/1.1\r\nHost: t\r\nContent-Length: 5\r\n\r\nhe'
    await stats_show '.connections == 4'
    kill -TERM "$server"
    await refuses_connections
    kill -TERM "$server"

    send llo
    hang_up "$gate"
    expect_answered waiting
    expect_text waiting.headers "Connection: close"
    read_to_end
    expect_equal "$(body_of_reply | gzip -d)" hello
    expect_clean_exit
}

test_sigterm_finishes_a_reply_that_is_half_sent() {
    start_server --level 1 --grace 600000
    post_without_reading
    kill -TERM "$server"
    await refuses_connections
    read_to_end
    body_of_reply | gzip -d | cmp - large
    expect_clean_exit
}

test_sigint_does_not_wait_for_idle_connections() {
    start_server --idle-timeout 600000 --grace 600000
    connect
    await stats_show '.connections == 2'
    kill -INT "$server"
    expect_clean_exit
}

# None of them has started at the signal, so each fans out during the grace period.
test_accepted_requests_finish_with_the_jobs_that_they_fan_out() {
    local clients=()
    seq 2000 >small
    start_server --workers 3
    fetch /levels --fail --data-binary @small >expected
    stop_server

    start_gated_server --capacity 21 --grace 600000
    for name in {1..20}; do
        post_in_background small "$name" /levels
        clients+=("$client")
    done
    await stats_show '.gzip.pending == 20'
    kill -TERM "$server"
    await refuses_connections
    hang_up "$gate"
    for name in {1..20}; do
        wait "${clients[name - 1]}"
        cmp "$name.body" expected
    done
    expect_clean_exit
    cmp err.log /dev/null
}

expect_cut_short() { # CLIENT NAME
    wait "$1"
    expect_text "$2.headers" "HTTP/1.1 503"
    expect_text "$2.body" "shutting down"
}

test_running_and_pending_work_gets_503_after_the_grace_period() {
    start_gated_server --grace 100
    queue_a_request waiting
    kill -TERM "$server"
    expect_cut_short "$gate" gate
    expect_cut_short "$client" waiting
    expect_clean_exit
    expect_text err.log "the grace period is over"
}

test_the_end_of_the_grace_period_stops_what_a_request_fanned_out() {
    start_server --workers 2 --body-limit 40000000 --grace 100
    post_in_background ../slow fanned /levels
    await stats_show '.gzip.running == 2'
    kill -TERM "$server"
    expect_cut_short "$client" fanned
    expect_clean_exit
}

test_a_stalled_client_does_not_outlast_the_grace_period() {
    start_server --level 1 --grace 0 --transfer-timeout 600000
    post_without_reading
    connect
    send 'POST /gzip HTTP/1.1\r\nHost: t\r\nContent-Length: 5\r\n\r\nhe'
    await stats_show '.connections == 3'
    stop_server
}

run_tests

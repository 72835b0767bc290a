#!/usr/bin/env bash
# What an operator uses: /metrics, the watchdog, and changing the limit.
PATH+=:$(realpath "$(dirname "$0")/../..")/build/tools # where ./run unpacks promtool
# shellcheck source-path=SCRIPTDIR source=server_gate.bash
source "$(dirname "$0")/server_gate.bash"

scrape() {
    expect_status 200 /metrics
    promtool check metrics <body
}

metric() { # NAME QUEUE [MORE-LABELS]
    awk -v sample="$1{server=\"server\",queue=\"$2\"${3:+,$3}}" '$1 == sample { print $2 }' body
}

logged_times() { # COUNT TEXT
    (($(grep -cF -- "$2" err.log || true) == $1))
}

signal_and_await_log() { # SIGNAL
    local lines
    lines=$(wc -l <err.log)
    kill "-$1" "$server"
    await logged_times $((lines + 1)) "the limit"
}

test_metrics_count_what_happened_and_pass_promtool() {
    start_gated_server --capacity 2
    scrape
    expect_text headers "Content-Type: text/plain; version=0.0.4"
    queue_a_request waiting
    expect_status 503 /gzip --data x
    fetch /health "$url/health" "$url/health" >/dev/null
    scrape
    expect_equal "$(metric crew_jobs gzip 'state="running"')" 1
    expect_equal "$(metric crew_jobs gzip 'state="pending"')" 1
    expect_equal "$(metric crew_jobs_total gzip 'state="refused"')" 1
    expect_equal "$(metric crew_jobs_total health 'state="succeeded"')" 3
    for histogram in crew_job_wait_seconds crew_job_run_seconds; do
        expect_equal "$(metric "${histogram}_count" health)" 3
        expect_equal "$(metric "${histogram}_bucket" health 'le="+Inf"')" 3
    done
    hang_up "$gate"
    expect_answered waiting
    stop_server
}

# With one job, a histogram's sum is that job's time, and shows which buckets must hold it.
test_a_job_is_in_exactly_the_buckets_above_its_time() {
    start_server
    expect_status 200 /gzip --data-binary @../text
    scrape
    for kind in wait run; do
        grep "^crew_job_${kind}_seconds_bucket.*gzip" body |
            awk -F '"|} ' -v time="$(metric "crew_job_${kind}_seconds_sum" gzip)" '
                $NF != ($6 == "+Inf" || time + 0 < $6 + 0) { print time, $0; wrong = 1 }
                END { exit wrong || NR != 32 }'
        stats_show ".gzip.total_${kind}_ns / 1e9 == $(metric "crew_job_${kind}_seconds_sum" gzip)"
    done
    stop_server
}

test_a_name_stays_one_label_whatever_it_holds() {
    start_server --name $'a"} 1\nfake{x="\\n%s naïve 日本語 and longer than a queue name\\'
    scrape
    grep -qxF 'server_connections{server="a\"} 1\nfake{x=\"\\n%s naïve 日本語 and longer than a queue name\\"} 1' body
    stop_server
    expect_failure 2 "--name must be UTF-8" --port 0 --name $'\xff'
    expect_failure 2 "not empty" --port 0 --name ''
}

test_the_watchdog_logs_each_stuck_job_once_by_its_label() {
    local stuck="is stuck: 'POST /gzip' of queue gzip has run for"
    start_gated_server --stuck-after 100
    await logged_times 1 "$stuck"
    post_in_background ../slow next
    await stats_show '.gzip.oldest_wait_ns > 200e6' # time for several more looks
    logged_times 1 "$stuck"
    hang_up "$gate"
    await logged_times 2 "$stuck"
    awk '/is stuck/ && $(NF - 1) < 100 { exit 1 }' err.log
    hang_up "$client"
    stop_server
}

test_sigusr1_and_sigusr2_move_the_limit_within_the_workers() {
    start_gated_server --workers 2 --stuck-after 600000
    signal_and_await_log USR1
    signal_and_await_log USR1
    queue_a_request waiting
    scrape
    expect_equal "$(metric crew_queue_limit gzip)" 1
    signal_and_await_log USR2
    expect_answered waiting
    signal_and_await_log USR2
    printf 'server: the limit %s\n' 'is now 1' 'stays 1: it can be 1 to 2' 'is now 2' \
        'stays 2: it can be 1 to 2' | cmp - err.log
    hang_up "$gate"
    stop_server
}

# Adds a line to NAME.done for each correct reply.
post_until_told() { # NAME
    until [[ -e enough ]]; do
        fetch /gzip --fail --data-binary @../text | gzip -d | cmp - ../text
        echo >>"$1.done"
    done
}

test_no_request_is_lost_while_the_limit_changes_under_load() {
    local clients=() answered
    start_server --workers 3 --level 9 --queue-wait 60000 --stuck-after 600000
    for name in {1..6}; do
        : >"$name.done"
        post_until_told "$name" &
        clients+=($!)
    done
    for signal in {1..5}{USR1,USR1,USR2,USR2}; do
        await stats_show '.gzip.running > 0'
        signal_and_await_log "${signal#?}"
    done
    touch enough
    for client in "${clients[@]}"; do
        wait "$client"
    done
    logged_times 20 "the limit is now"
    answered=$(cat ./*.done | wc -l)
    stats_show ".gzip | .accepted == $answered and .succeeded == $answered and .refused == 0"
    stop_server
}

run_tests

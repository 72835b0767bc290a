#!/usr/bin/env bash
# The server's HTTP: routes, framing and refusals.
# shellcheck source-path=SCRIPTDIR source=server.bash
source "$(dirname "$0")/server.bash"

test_gzip_round_trips_a_body() {
    start_server
    head -c 300000 /dev/urandom >random
    : >empty
    for input in ../text random empty; do
        expect_status 200 /gzip --data-binary "@$input"
        gzip -d <body | cmp - "$input"
    done
    expect_text headers "Content-Type: application/gzip"
    stop_server
}

test_gzip_takes_a_chunked_body() {
    start_server
    expect_status 200 /gzip --data-binary @../text -H 'Transfer-Encoding: chunked'
    gzip -d <body | cmp - ../text
    stop_server
}

test_stats_count_each_queue_in_json() {
    start_server
    expect_equal "$(fetch /health)" ok
    expect_status 200 '/health?from=test'
    expect_status 200 /gzip --data-binary @../text
    expect_status 200 /stats
    expect_text headers "Content-Type: application/json"
    expect_equal "$(jq -c '[.gzip, .health | .accepted, .succeeded, .pending]' body)" '[1,1,0,2,2,0]'
    stats_show '.gzip.total_run_ns > 0'
    stop_server
}

test_one_connection_serves_many_requests() {
    start_server
    fetch /health "$url/nowhere" "$url/stats" -w '%{stderr}%{num_connects} ' >/dev/null 2>connects
    expect_equal "$(<connects)" "1 0 0 "
    stop_server
}

test_http_1_0_closes_unless_asked_not_to() {
    start_server
    expect_replies '200 404' \
        'GET /health HTTP/1.0\r\nConnection: keep-alive\r\n\r\nGET /x HTTP/1.0\r\n\r\n'
    stop_server
}

test_pipelined_requests_are_answered_in_order() {
    local round='POST /gzip HTTP/1.1\r\nHost: t\r\nContent-Length: 5\r\n\r\nhello'
    round+='GET /nowhere HTTP/1.1\r\nHost: t\r\n\r\nGET /health HTTP/1.1\r\nHost: t\r\n\r\n'
    local requests='' statuses=''
    for _ in {1..300}; do
        requests+=$round
        statuses+='200 404 200 '
    done
    start_server
    expect_replies "${statuses}400" "${requests}nonsense\r\n"
    stop_server
}

test_a_request_may_arrive_a_byte_at_a_time() {
    local text=$'POST /gzip HTTP/1.1\r\nhOsT: t\r\nEmpty:\r\nConnection: close\r\n'
    text+=$'Transfer-Encoding: chunked \r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: x\r\n\r\n'
    start_server
    connect
    for ((i = 0; i < ${#text}; i++)); do
        send "${text:i:1}"
        sleep 0.001
    done
    read_to_end
    expect_equal "$(body_of_reply | gzip -d)" hello
    stop_server
}

test_expect_100_continue_is_answered_before_the_body() {
    local line
    start_server
    connect
    send 'POST /gzip HTTP/1.1\r\nHost: t\r\nConnection: close\r\n'
    send 'Content-Length: 5\r\nExpect: 100-continue\r\n\r\n'
    read -r -t 20 -u "$socket" line
    expect_equal "$line" $'HTTP/1.1 100 Continue\r'
    read -r -t 20 -u "$socket" line
    send hello
    read_to_end
    expect_equal "$(body_of_reply | gzip -d)" hello
    stop_server
}

test_an_offer_to_upgrade_is_ignored() {
    start_server
    expect_status 200 /gzip --data-binary @../text -H 'Connection: Upgrade' -H 'Upgrade: h2c'
    gzip -d <body | cmp - ../text
    expect_status 200 /health -H 'Connection: Upgrade' -H 'Upgrade: h2c'
    stop_server
}

test_head_gets_no_body() {
    start_server
    expect_replies 200 'HEAD /health HTTP/1.0\r\n\r\n'
    expect_text reply "Content-Length: 3"
    body_of_reply | cmp - /dev/null
    stop_server
}

test_unknown_paths_get_404_and_wrong_methods_405() {
    start_server
    for path in / /healthy /gzip/; do
        expect_status 404 "$path"
    done
    expect_status 405 /gzip
    expect_text headers "Allow: POST"
    expect_status 405 /health --data x
    expect_text headers "Allow: GET, HEAD"
    stop_server
}

test_malformed_http_gets_400_and_is_closed() {
    local post='POST /gzip HTTP/1.1\r\nHost: t\r\n'
    start_server
    for text in 'nonsense\r\n\r\n' '\x00\xff\r\n' 'GET /health\r\n\r\n' \
        'GET /health HTTP/2.0\r\nHost: t\r\n\r\n' 'GET /health HTTP/1.1\r\n\r\n' \
        "${post}Host: u\r\n\r\n" "${post}no colon\r\n\r\n" "${post}Content-Length: -1\r\n\r\n" \
        "${post}Content-Length: 1\r\nContent-Length: 2\r\n\r\n" \
        "${post}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n" \
        "${post}Transfer-Encoding: chunked, chunked\r\n\r\n" ' /health HTTP/1.0\r\n\r\n' \
        'G(T /health HTTP/1.0\r\n\r\n' 'POST /gzip HTTP/1.0\r\nTransfer-Encoding: br\r\n\r\n' \
        "${post}Transfer-Encoding: chunked\r\n\r\nzz\r\n"; do
        expect_replies 400 "$text"
    done
    stats_show '.gzip.accepted == 0'
    stop_server
}

test_an_unknown_method_gets_501() {
    start_server
    for method in BREW get GE GETS HEADER X-1 '\r\nBREW' DESCRIBE; do
        expect_replies 501 "$method /health HTTP/1.1\r\nHost: t\r\n\r\n"
        expect_text reply "501 Not Implemented"
        expect_equal "$(body_of_reply)" "the method is unknown"
    done
    expect_replies '200 501' 'GET /health HTTP/1.1\r\nHost: t\r\n\r\nBREW / HTTP/1.1\r\n\r\n'
    stop_server
}

test_an_unknown_method_may_arrive_in_pieces() {
    start_server
    for ending in '501 W / HTTP/1.0' '400 W'; do
        connect
        send BRE
        expect_status 200 /health # by now the server has read the first piece
        send "${ending#* }\r\n\r\n"
        read_to_end
        expect_equal "$(statuses_in_reply)" "${ending%% *}"
    done
    stop_server
}

test_an_unknown_transfer_coding_gets_501() {
    start_server
    for coding in 'gzip, chunked' 'unheard-of, chunked' gzip chunkedx; do
        expect_replies 501 "POST /gzip HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: $coding\r\n\r\n0\r\n\r\n"
    done
    stats_show '.gzip.accepted == 0'
    stop_server
}

test_a_body_over_the_limit_gets_413() {
    start_server --body-limit 1000
    head -c 1000 ../text >most
    head -c 1001 ../text >over
    for framing in 'Transfer-Encoding:' 'Transfer-Encoding: chunked'; do
        expect_status 200 /gzip --data-binary @most -H "$framing"
        expect_status 413 /gzip --data-binary @over -H "$framing"
        expect_text body "limit of 1000 bytes"
    done
    stop_server
}

test_413_does_not_wait_for_the_body() {
    local post='POST /gzip HTTP/1.1\r\nHost: t\r\n'
    start_server --body-limit 8
    expect_replies 413 "${post}Expect: 100-continue\r\nContent-Length: 99999999999\r\n\r\n"
    expect_replies 413 "${post}Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n4\r\n"
    stop_server
}

test_413_reaches_a_client_that_sends_everything_first() {
    start_server --body-limit 8
    connect
    send 'POST /gzip HTTP/1.0\r\nContent-Length: 1000000\r\n\r\n'
    head -c 1000000 /dev/zero >&"$socket"
    read_to_end
    expect_equal "$(statuses_in_reply)" 413
    stop_server
}

test_an_overlong_target_or_header_is_refused() {
    start_server
    expect_replies 404 "GET /$(printf %02047d 0) HTTP/1.0\r\n\r\n"
    expect_replies 414 "GET /$(printf %02048d 0) HTTP/1.0\r\n\r\n"
    expect_replies 431 "GET /health HTTP/1.0\r\nLong: $(printf %090000d 0)\r\n\r\n"
    stop_server
}

test_bad_options_and_a_taken_port_are_named() {
    expect_failure 2 "--port must be a number from 0 to 65535, not '65536'" --port 65536
    expect_failure 2 "--workers must be a number" --port 0 --workers 0
    expect_failure 2 "unrecognized option '--colour'" --port 0 --colour
    expect_failure 2 "unexpected argument '80'" --port 0 80
    expect_failure 2 "'nowhere' is not an IPv4 or IPv6 address" --port 0 --address nowhere
    start_server --address 127.0.0.1
    expect_failure 1 "port $port: Address already in use" --port "$port"
    stop_server
}

test_a_header_name_that_is_not_a_token_gets_400() {
    start_server
    for header in 'Host : t' 'Content-Length : 0' 'Other : x' 'Other\t: x' 'Two words: x' ': x'; do
        expect_replies 400 "GET /health HTTP/1.0\r\n$header\r\n\r\n"
    done
    stop_server
}

test_chunked_with_http_1_0_gets_400() {
    start_server
    expect_replies 400 'POST /gzip HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n'
    stop_server
}

test_an_invalid_host_gets_400() {
    start_server
    for host in 'a b' a/b a/ u@a 'a?b' 'a#b' a:port a:1:2 '[::1' '[nonsense]' ::1 a%zz '\xff' \
        "$(printf %0400d 0)"; do
        expect_replies 400 "GET /health HTTP/1.1\r\nConnection: close\r\nHost: $host\r\n\r\n"
    done
    stop_server
}

test_every_form_of_host_and_target_is_accepted() {
    start_server
    for host in '' a a.example:80 'a \t' a_b 127.0.0.1:1 '[::1]' '[::1]:8080' "$(printf %0253d 0):65535"; do
        expect_replies 200 "GET /health HTTP/1.1\r\nHost: $host\r\nConnection: close\r\n\r\n"
    done
    for target in '/health?a[]=1|2' '/health#top' http://a/health 'http://[::1]:80/health?a=/b'; do
        expect_replies 200 "GET $target HTTP/1.0\r\n\r\n"
    done
    expect_replies 404 'GET http://a?/health HTTP/1.0\r\n\r\n'
    expect_replies 404 'GET /x?http://a/health HTTP/1.0\r\n\r\n'
    stop_server
}

test_a_malformed_chunk_gets_400() {
    local post='POST /gzip HTTP/1.1\r\nHost: t\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n'
    start_server
    for chunk in '1 x\r\na\r\n' '1 1\r\na\r\n' '1\rXa\r\n' '1\na\r\n' '0x1\r\na\r\n' '+1\r\na\r\n' \
        '1;a\nb\r\na\r\n' '1\r\naXX' '10000000000000001\r\na\r\n'; do
        expect_replies 400 "$post${chunk}0\r\n\r\n"
    done
    expect_replies 200 "${post}1;name=value\r\na\r\n0\r\n\r\n"
    stop_server
}

test_expect_100_continue_without_a_body_is_answered() {
    start_server
    connect
    send 'POST /gzip HTTP/1.1\r\nHost: t\r\nConnection: close\r\nExpect: 100-continue\r\n\r\n'
    read_to_end
    expect_text reply "HTTP/1.1 200 OK"
    stop_server
}

test_levels_gives_the_size_at_each_level() {
    for level in 1 9; do
        start_server --workers 2 --capacity 1 --level "$level"
        expect_status 200 /levels --data-binary @../text
        expect_equal "$(cut -d' ' -f1 body | xargs)" "1 2 3 4 5 6 7 8 9"
        grep -qx "$level $(fetch /gzip --data-binary @../text | wc -c)" body
        stop_server
    done
}

run_tests

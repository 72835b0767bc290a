# shellcheck shell=bash
# Holds a server's permit for as long as a test needs, and queues requests behind it.
# shellcheck source-path=SCRIPTDIR source=server.bash
source "$(dirname "${BASH_SOURCE[0]}")/server.bash"

# Two letters in random order take deflate's level 9 seconds for each megabyte. So this body holds
# a permit until its client hangs up, which makes it a gate.
head -c 32M /dev/urandom | tr '\0-\377' '[a*128][b*]' >"$scratch/slow"

# Sets $client to curl's process, and leaves the reply in NAME.headers and NAME.body.
post_in_background() { # FILE NAME [PATH]
    curl "${curl_options[@]}" "$url${3:-/gzip}" --data-binary "@$1" \
        -D "$2.headers" -o "$2.body" &
    client=$!
}

hang_up() { # CLIENT
    kill "$1"
    wait "$1" || (($? == 128 + 15))
}

# Sets $gate to the client that holds the only permit.
start_gated_server() { # OPTION...
    start_server --workers 1 --level 9 --body-limit 40000000 --queue-wait 60000 "$@"
    post_in_background ../slow gate
    # shellcheck disable=SC2034 # for the tests
    gate=$client
    await stats_show '.gzip.running == 1'
}

queue_a_request() { # NAME
    post_in_background ../text "$1"
    await stats_show '.gzip.pending == 1'
}

expect_answered() { # NAME
    wait "$client"
    gzip -d <"$1.body" | cmp - ../text
}

# Its reply is larger than the kernel's buffers, so the server has to wait to send it.
post_without_reading() {
    head -c 8M /dev/urandom >large
    connect
    send "POST /gzip HTTP/1.0\r\nContent-Length: $((8 * 1024 * 1024))\r\n\r\n"
    cat large >&"$socket"
    await stats_show '.gzip.succeeded == 1'
}

#!/usr/bin/env bash
# A plain configure, with the examples' libraries out of sight. The program under test is cmake.
project=$(realpath "$(dirname "$0")/../..")
# shellcheck source-path=SCRIPTDIR source=harness.bash
source "$(dirname "$0")/harness.bash"

test_a_missing_library_skips_its_examples_and_names_the_package() {
    "$program" -S "$project" -B build -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON \
        -DCMAKE_FIND_ROOT_PATH="$PWD/empty" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY >cmake.log
    expect_text cmake.log "Skipping the example pgzip: install zlib1g-dev and libjansson-dev"
    expect_text cmake.log "Skipping the example checksum: install libssl-dev"
    expect_text cmake.log "Skipping the example server: install zlib1g-dev and libjansson-dev and libllhttp-dev (node-llhttp on Debian 12) and liburiparser-dev"
    expect_text build/compile_commands.json examples/hello.c
    expect_text build/compile_commands.json examples/quicksort.c
}

test_a_test_run_names_the_examples_that_it_skips() {
    "$program" -S "$project" -B build -DBUILD_TESTING=ON -DCMAKE_CXX_COMPILER=NOTFOUND \
        -DCMAKE_FIND_ROOT_PATH="$PWD/empty" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY >cmake.log
    "${program%/*}/ctest" --test-dir build -R 'example_(server|pgzip|checksum)' >ctest.log
    for script in server_http server_limits server_operating server_shutdown \
        pgzip pgzip_trace checksum; do
        expect_text ctest.log "example_$script (Skipped)"
    done
}

run_tests

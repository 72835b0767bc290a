/* What differs on Windows: affinity, the clock, stacks, and a loop's socket. */
#include "support.h"

#ifdef _WIN32
#include <winsock2.h>

#include <errno.h>

enum { MIB = 1024 * 1024 };

static int default_workers(void)
{
    crew_pool *pool = new_pool(0);
    int workers = crew_pool_workers(pool);
    assert_ok(crew_pool_destroy(pool));
    return workers;
}

TEST(the_default_number_of_workers_follows_the_affinity_of_the_process)
{
    DWORD_PTR allowed = 0;
    DWORD_PTR present = 0;
    ck_assert(GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present));
    ck_assert_int_eq(default_workers(), __builtin_popcountll(allowed));
    ck_assert(SetProcessAffinityMask(GetCurrentProcess(), allowed & ~(allowed - 1)));
    ck_assert_int_eq(crew_cpu_count(), 1);
    ck_assert_int_eq(default_workers(), 1);
}

TEST(deadlines_are_on_the_monotonic_clock)
{
    int64_t before = crew_now().ns;
    struct timespec now;
    ck_assert_int_eq(clock_gettime(CLOCK_MONOTONIC, &now), 0);
    int64_t ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    ck_assert_int_le(before, ns + 1); /* winpthreads rounds to the nearest */
    ck_assert_int_le(ns - 1, crew_now().ns);
}

static crew_result use_stack(void *bytes)
{
    volatile char *block = __builtin_alloca((size_t)as_number(bytes));
    for (intptr_t offset = as_number(bytes) - 1; offset >= 0; offset -= 1024)
        block[offset] = 1;
    return crew_ok(NULL);
}

static const int stack_sizes[] = {0, 64 * 1024, 2 * MIB, 24 * MIB + 1};

TEST_EACH(a_job_can_use_all_of_the_stack_asked_for, LENGTH(stack_sizes))
{
    int asked = stack_sizes[_i];
    crew_pool *pool = new_pool_with((crew_pool_options){.workers = 1, .stack_size = (size_t)asked});
    crew_future *job =
        submit(crew_pool_queue(pool), use_stack, as_pointer(asked ? asked : 8 * MIB));
    assert_ok(finish(job).status);
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_stack_size_beyond_32_bits_is_refused_and_not_cut)
{
    crew_pool *pool = NULL;
    crew_pool_options options = {.workers = 1, .stack_size = ((size_t)1 << 32) + MIB};
    assert_status(crew_pool_create(&options, &pool), CREW_SYSTEM);
    ck_assert_int_eq(errno, EAGAIN);
}

static SOCKET socket_of(const crew_loop *loop) { return (SOCKET)crew_loop_fd(loop); }

static SOCKET new_udp_socket(struct sockaddr_in *address)
{
    WSADATA about;
    ck_assert_int_eq(WSAStartup(MAKEWORD(2, 2), &about), 0);
    SOCKET made = socket(AF_INET, SOCK_DGRAM, 0);
    *address = (struct sockaddr_in){.sin_family = AF_INET};
    address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int size = sizeof *address;
    ck_assert_int_eq(bind(made, (struct sockaddr *)address, size), 0);
    ck_assert_int_eq(getsockname(made, (struct sockaddr *)address, &size), 0);
    return made;
}

static void send_a_byte(SOCKET from, const struct sockaddr_in *to)
{
    ck_assert_int_eq(sendto(from, "x", 1, 0, (const struct sockaddr *)to, sizeof *to), 1);
}

/* Each returns a bit for each of the two sockets that is readable. */
static int wait_with_select(SOCKET first, SOCKET second)
{
    fd_set readable = {2, {first, second}};
    ck_assert_int_gt(select(0, &readable, NULL, NULL, NULL), 0);
    return (FD_ISSET(first, &readable) ? 1 : 0) | (FD_ISSET(second, &readable) ? 2 : 0);
}

static int wait_with_wsapoll(SOCKET first, SOCKET second)
{
    WSAPOLLFD both[] = {{first, POLLIN, 0}, {second, POLLIN, 0}};
    ck_assert_int_gt(WSAPoll(both, 2, -1), 0);
    return (both[0].revents ? 1 : 0) | (both[1].revents ? 2 : 0);
}

static crew_result count_continuation(crew_result source, void *calls)
{
    count_task(calls);
    return source;
}

TEST_EACH(a_loop_is_waited_on_beside_a_socket, 2)
{
    int (*wait)(SOCKET, SOCKET) = _i ? wait_with_wsapoll : wait_with_select;
    struct sockaddr_in address;
    SOCKET users = new_udp_socket(&address);
    crew_pool *pool = new_pool(1);
    crew_loop *loop = NULL;
    assert_ok(crew_loop_create(&loop));
    atomic_int calls = 0;
    for (int round = 1; round <= 100; round++) {
        gate hold = CLOSED_GATE;
        crew_future *job = submit(crew_pool_queue(pool), pass_gate, &hold);
        assert_ok(crew_then(job, crew_loop_queue(loop), count_continuation, &calls, NULL, NULL));
        assert_ok(crew_loop_poll(loop));
        send_a_byte(users, &address);
        ck_assert_int_eq(wait(socket_of(loop), users), 2);
        ck_assert_int_eq(recv(users, (char[1]){0}, 1, 0), 1);
        gate_open(&hold);
        ck_assert_int_eq(wait(socket_of(loop), users), 1);
        assert_ok(crew_loop_poll(loop));
        ck_assert_int_eq(calls, round);
        assert_ok(finish(job).status);
    }
    assert_ok(crew_loop_destroy(loop));
    assert_ok(crew_pool_destroy(pool));
    send_a_byte(users, &address); /* the loop's end has not shut Winsock down */
    ck_assert_int_eq(closesocket(users), 0);
}

TEST(a_loop_sets_an_event_that_is_selected_on_its_socket)
{
    crew_loop *loop = NULL;
    assert_ok(crew_loop_create(&loop));
    HANDLE event = CreateEventA(NULL, FALSE, FALSE, NULL);
    ck_assert_int_eq(WSAEventSelect(socket_of(loop), event, FD_READ), 0);
    atomic_int calls = 0;
    for (int round = 1; round <= 100; round++) {
        assert_ok(crew_post(crew_loop_queue(loop), count_task, &calls));
        ck_assert_uint_eq(WaitForSingleObject(event, INFINITE), WAIT_OBJECT_0);
        assert_ok(crew_loop_poll(loop));
        ck_assert_int_eq(calls, round);
    }
    assert_ok(crew_loop_destroy(loop));
    CloseHandle(event);
}

TEST(a_loops_socket_is_private_and_destroy_closes_it)
{
    struct sockaddr_in address;
    SOCKET users = new_udp_socket(&address);
    crew_loop *loop = NULL;
    assert_ok(crew_loop_create(&loop));
    SOCKET own = socket_of(loop);
    DWORD flags = 0;
    ck_assert(GetHandleInformation((HANDLE)own, &flags));
    ck_assert_uint_eq(flags & HANDLE_FLAG_INHERIT, 0);

    struct sockaddr_in loops;
    ck_assert_int_eq(getsockname(own, (struct sockaddr *)&loops, &(int){sizeof loops}), 0);
    ck_assert_uint_eq(loops.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
    send_a_byte(users, &loops);
    send_a_byte(users, &address);
    ck_assert_int_eq(wait_with_select(own, users), 2);

    assert_ok(crew_loop_destroy(loop));
    ck_assert(!GetHandleInformation((HANDLE)own, &flags));
    ck_assert_int_eq(closesocket(users), 0);
}
#endif

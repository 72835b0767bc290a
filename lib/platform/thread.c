/* Threads: their stacks, signal masks, names and floating-point modes. */
#include "platform/os.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

enum {
    LEAST_DEFAULT_STACK = 8 * 1024 * 1024,
    STACK_HEADROOM = 48 * 1024, /* for the C library's record of the thread, and crew's frames */
};

#ifdef _WIN32
/* winpthreads would cut a larger size to 32 bits, and start a thread with too small a stack. */
static int set_stack_size(pthread_attr_t *attributes, size_t usable)
{
    return usable > INT_MAX ? EAGAIN
                            : pthread_attr_setstacksize(attributes, usable + STACK_HEADROOM);
}

void crew__thread_settings_init(thread_settings *self, size_t stack_size)
{
    self->stack_size = stack_size > 0 ? stack_size : LEAST_DEFAULT_STACK;
}

/* Windows has no signal masks. */
bool crew__quiet_thread_start(sync_thread *thread, void *(*body)(void *), void *arg,
                              const thread_settings *settings)
{
    return crew__thread_start(thread, body, arg, settings);
}

void crew__adopt_quiet_mask(const thread_settings *settings) { (void)settings; }
#else
#include <sys/resource.h>
#include <unistd.h>

/* What the C library takes out of each stack for thread-locals. Constant once crew is loaded. */
static size_t thread_local_bytes;

#ifdef __GLIBC__
#include <link.h>

static int add_thread_locals(struct dl_phdr_info *module, size_t size, void *total)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        /* glibc rounds to the alignment four times, and may lose nearly that much each time. */
        if (segment->p_type == PT_TLS)
            *(size_t *)total += segment->p_memsz + 4 * segment->p_align;
    }
    return 0;
}

/* This takes a lock of the loader's, which a forked child may inherit in its locked state. So it
 * runs at load, and ahead of any ordinary constructor that creates a pool. */
__attribute__((constructor(101))) static void measure_thread_locals(void)
{
    dl_iterate_phdr(add_thread_locals, &thread_local_bytes);
}
#endif

static size_t default_stack_size(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
        limit.rlim_cur < LEAST_DEFAULT_STACK)
        return LEAST_DEFAULT_STACK;
    return (size_t)limit.rlim_cur < SIZE_MAX / 2 ? (size_t)limit.rlim_cur : SIZE_MAX / 2;
}

/* Asks for enough that a job can use that many bytes. */
static int set_stack_size(pthread_attr_t *attributes, size_t usable)
{
    long minimum = sysconf(_SC_THREAD_STACK_MIN);
    if (minimum > 0 && usable < (size_t)minimum)
        usable = (size_t)minimum;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t pages = (usable + STACK_HEADROOM + thread_local_bytes + page - 1) / page;
    return pthread_attr_setstacksize(attributes, pages * page);
}

/* A fault whose signal is blocked kills the process without running its handler. Profilers need
 * SIGPROF. */
void crew__thread_settings_init(thread_settings *self, size_t stack_size)
{
    static const int left_open[] = {SIGSEGV, SIGBUS, SIGFPE,  SIGILL,
                                    SIGTRAP, SIGSYS, SIGABRT, SIGPROF};
    self->stack_size = stack_size > 0 ? stack_size : default_stack_size();
    sigset_t callers;
    pthread_sigmask(SIG_BLOCK, NULL, &callers);
    sigfillset(&self->quiet_mask);
    for (size_t i = 0; i < sizeof left_open / sizeof *left_open; i++)
        if (!sigismember(&callers, left_open[i]))
            sigdelset(&self->quiet_mask, left_open[i]);
}

/* The new thread inherits the blocked signals, so that none can reach it before its mask is set. */
bool crew__quiet_thread_start(sync_thread *thread, void *(*body)(void *), void *arg,
                              const thread_settings *settings)
{
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &saved);
    bool started = crew__thread_start(thread, body, arg, settings);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return started;
}

void crew__adopt_quiet_mask(const thread_settings *settings)
{
    pthread_sigmask(SIG_SETMASK, &settings->quiet_mask, NULL);
}
#endif

bool crew__thread_start(sync_thread *thread, void *(*body)(void *), void *arg,
                        const thread_settings *settings)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error == 0) {
        error = set_stack_size(&attributes, settings->stack_size);
        if (error == 0)
            error = pthread_create(thread, &attributes, body, arg);
        pthread_attr_destroy(&attributes);
    }
    if (error != 0)
        errno = error;
    return error == 0;
}

void crew__thread_join(sync_thread thread)
{
    int saved = crew__defer_thread_cancel();
    pthread_join(thread, NULL);
    crew__restore_thread_cancel(saved);
}

void crew__thread_name_self(const char *name, int index)
{
#if OS_LINUX || defined(_WIN32)
    char full[16];
    int width =
        (int)whole_characters(name, sizeof full - 1 - (size_t)snprintf(NULL, 0, "-%d", index));
    if (snprintf(full, sizeof full, "%.*s-%d", width, name, index) > 0)
        pthread_setname_np(pthread_self(), full);
#else
    (void)name;
    (void)index;
#endif
}

#if defined(__x86_64__) || defined(__i386__)
/* The x87 control word is in the upper half, and MXCSR in the lower. The flags of MXCSR record past
 * exceptions, so they stay with their thread. */
enum { MXCSR_FLAGS = 0x3F };

static uint32_t read_mxcsr(void)
{
    uint32_t mxcsr = 0;
#ifdef __SSE__
    __asm__ __volatile__("stmxcsr %0" : "=m"(mxcsr));
#endif
    return mxcsr;
}

uint64_t crew__float_modes(void)
{
    uint16_t x87 = 0;
    __asm__ __volatile__("fnstcw %0" : "=m"(x87));
    return (uint64_t)x87 << 32 | (read_mxcsr() & ~(uint32_t)MXCSR_FLAGS);
}

void crew__set_float_modes(uint64_t modes)
{
    uint16_t x87 = (uint16_t)(modes >> 32);
    __asm__ __volatile__("fldcw %0" : : "m"(x87));
#ifdef __SSE__
    uint32_t mxcsr = (uint32_t)modes | (read_mxcsr() & MXCSR_FLAGS);
    __asm__ __volatile__("ldmxcsr %0" : : "m"(mxcsr));
#endif
}
#elif defined(__aarch64__)
uint64_t crew__float_modes(void)
{
    uint64_t fpcr = 0;
    __asm__ __volatile__("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr;
}

void crew__set_float_modes(uint64_t modes) { __asm__ __volatile__("msr fpcr, %0" : : "r"(modes)); }
#elif defined(__arm__) && defined(__ARM_FP)
enum { FPSCR_MODES = 0x07C00000 }; /* rounding, flush-to-zero, default NaN and half precision */

static uint32_t read_fpscr(void)
{
    uint32_t fpscr = 0;
    __asm__ __volatile__("vmrs %0, fpscr" : "=r"(fpscr));
    return fpscr;
}

uint64_t crew__float_modes(void) { return read_fpscr() & FPSCR_MODES; }

void crew__set_float_modes(uint64_t modes)
{
    uint32_t fpscr = (uint32_t)modes | (read_fpscr() & ~(uint32_t)FPSCR_MODES);
    __asm__ __volatile__("vmsr fpscr, %0" : : "r"(fpscr));
}
#else
uint64_t crew__float_modes(void) { return 0; }
void crew__set_float_modes(uint64_t modes) { (void)modes; }
#endif

int crew__defer_thread_cancel(void)
{
    int saved = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved);
    return saved;
}

void crew__restore_thread_cancel(int saved)
{
    int ignored = 0;
    pthread_setcancelstate(saved, &ignored);
}

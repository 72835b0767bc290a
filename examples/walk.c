/* Parallel disk usage, with the total that `du -sb` gives since coreutils 9.2.
 *
 * Each folder is a job, which adds a job for each folder inside it. All are in one group. So one
 * wait covers the whole tree, and a timeout, Ctrl-C or a failure stops all of it. */
#include "program.h"

#include <crew/crew.h>
#include <dirent.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

typedef struct walk {
    /* Constant once the first job is submitted. */
    const char *root;
    int workers;
    bool strict;
    crew_deadline deadline;
    crew_queue *queue;
    crew_group *group;

    _Atomic uint64_t total;
    atomic_bool any_unreadable;

    pthread_mutex_t links_lock;
    void *links; /* a tsearch tree with the file_id of each counted file that has several names */
} walk;

typedef struct file_id {
    dev_t device;
    ino_t inode;
} file_id;

/* The argument of a job, which owns it. */
typedef struct folder {
    walk *owner;
    uint64_t size; /* of the entries counted so far */
    char path[];   /* ends in a slash. It is empty for the first job, whose entry is the root */
} folder;

/* A signal handler may not call crew, so it leaves this for the jobs to find. */
static atomic_bool interrupted;

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    atomic_store(&interrupted, true);
}

static bool must_stop(const walk *self)
{
    if (atomic_load(&interrupted))
        crew_group_cancel(self->group);
    return crew_cancel_requested();
}

/* Reports errno. With --strict the job is to fail, which cancels the group. */
static crew_status report_unreadable(const folder *parent, const char *name)
{
    walk *self = parent->owner;
    bool is_first = !atomic_exchange(&self->any_unreadable, true);
    if (is_first || !self->strict) {
        /* One call, so that lines from two workers do not mix as warn's can. */
        fprintf(stderr, "walk: cannot read %s%s: %s\n", parent->path, name, strerror(errno));
    }
    return self->strict ? CREW_FAILED : CREW_OK;
}

static int compare_ids(const void *left, const void *right)
{
    const file_id *a = left, *b = right;
    if (a->inode != b->inode)
        return a->inode < b->inode ? -1 : 1;
    return (a->device > b->device) - (a->device < b->device);
}

/* Counts a file that has several names, unless it has been counted under another. */
static crew_status count_once(folder *parent, const struct stat *about)
{
    walk *self = parent->owner;
    file_id *id = malloc(sizeof *id);
    if (!id)
        return CREW_NO_MEMORY;
    *id = (file_id){about->st_dev, about->st_ino};
    pthread_mutex_lock(&self->links_lock);
    file_id **node = tsearch(id, &self->links, compare_ids);
    bool is_new = node && *node == id;
    pthread_mutex_unlock(&self->links_lock);
    if (is_new)
        parent->size += (uint64_t)about->st_size;
    else
        free(id);
    return node ? CREW_OK : CREW_NO_MEMORY;
}

static crew_result read_folder(void *arg);

static crew_status add_job(walk *self, crew_job_fn fn, const char *parent, const char *name)
{
    size_t size = strlen(parent) + strlen(name) + sizeof "/";
    folder *next = malloc(sizeof *next + size);
    if (!next)
        return CREW_NO_MEMORY;
    *next = (folder){.owner = self};
    bool needs_slash = *name && name[strlen(name) - 1] != '/';
    snprintf(next->path, size, "%s%s%s", parent, name, needs_slash ? "/" : "");
    crew_job_options options = {.group = self->group, .free_arg = free};
    crew_status status = crew_submit_with(self->queue, fn, next, &options, NULL);
    if (status != CREW_OK)
        free(next); /* a refused job's argument stays with the caller */
    return status;
}

static crew_status count_entry(folder *parent, int parent_fd, const char *name)
{
    struct stat about;
    if (fstatat(parent_fd, name, &about, AT_SYMLINK_NOFOLLOW) != 0)
        return report_unreadable(parent, name);
    if (S_ISDIR(about.st_mode))
        return add_job(parent->owner, read_folder, parent->path, name);
    if (!S_ISREG(about.st_mode) && !S_ISLNK(about.st_mode))
        return CREW_OK; /* POSIX gives the size of the other kinds no meaning */
    if (about.st_nlink > 1)
        return count_once(parent, &about);
    parent->size += (uint64_t)about.st_size;
    return CREW_OK;
}

static crew_status count_entries(folder *self, DIR *entries)
{
    crew_status status = CREW_OK;
    while (status == CREW_OK) {
        if (must_stop(self->owner))
            return CREW_CANCELLED;
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry)
            return errno ? report_unreadable(self, "") : CREW_OK;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = count_entry(self, dirfd(entries), entry->d_name);
    }
    return status;
}

/* A waiting job holds a path, because descriptors would run out. A path can grow longer than the
 * system accepts, so this opens it a piece at a time. */
static DIR *open_folder(const char *path)
{
    int fd = AT_FDCWD;
    while (*path && fd != -1) {
        char piece[PATH_MAX];
        snprintf(piece, sizeof piece, "%s", path);
        char *last_slash = strrchr(piece, '/');
        if (last_slash)
            last_slash[1] = '\0';
        path += strlen(piece);
        int outer = fd;
        fd = openat(outer, piece, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (outer != AT_FDCWD)
            close(outer);
    }
    DIR *entries = fd >= 0 ? fdopendir(fd) : NULL;
    if (!entries && fd >= 0)
        close(fd);
    return entries;
}

/* What was counted before a stop goes into the total too. */
static crew_result end_job(const folder *self, crew_status status)
{
    atomic_fetch_add(&self->owner->total, self->size);
    return (crew_result){.status = status};
}

static crew_result read_folder(void *arg)
{
    folder *self = arg;
    if (must_stop(self->owner))
        return end_job(self, CREW_CANCELLED);
    DIR *entries = open_folder(self->path);
    if (!entries)
        return end_job(self, report_unreadable(self, ""));
    crew_status status = count_entries(self, entries);
    closedir(entries);
    return end_job(self, status);
}

static crew_result read_root(void *arg)
{
    folder *self = arg;
    return end_job(self, count_entry(self, AT_FDCWD, self->owner->root));
}

/* NULL if the total is complete. */
static const char *why_partial(const walk *self, crew_result result)
{
    if (crew_timed_out(result))
        return "timed out";
    /* A job that returned a status of crew's has that in `error`. */
    crew_status cause = result.error ? (crew_status)result.error : result.status;
    switch (cause) {
    case CREW_OK: return atomic_load(&self->any_unreadable) ? "some of it cannot be read" : NULL;
    case CREW_FAILED: return "stopped at the first error";
    case CREW_CANCELLED: return "interrupted";
    default: return crew_status_text(cause);
    }
}

static bool print_total(const walk *self, crew_result result)
{
    printf("%" PRIu64 "\t%s\n", atomic_load(&self->total), self->root);
    bool is_written = fflush(stdout) == 0 && !ferror(stdout);
    if (!is_written)
        warn("cannot write to standard output");
    const char *why = why_partial(self, result);
    if (why)
        warnx("the total is partial: %s", why);
    return is_written && !why;
}

static bool walk_tree(walk *self)
{
    crew_pool_options pool_options = {.workers = self->workers, .name = "walk"};
    crew_group_options group_options = {.stop_by = self->deadline};
    crew_pool *pool = NULL;
    bool ok = succeeded(crew_pool_create(&pool_options, &pool), "start the workers") &&
              succeeded(crew_group_create(&group_options, &self->group), "create a group");
    self->queue = crew_pool_queue(pool);
    ok = ok && succeeded(add_job(self, read_root, "", ""), "start the walk") &&
         print_total(self, crew_group_wait(self->group));
    crew_group_release(self->group);
    ok &= succeeded(crew_pool_destroy(pool), "stop the workers");
    tdestroy(self->links, free);
    return ok;
}

static void parse_options(walk *self, int argc, char **argv)
{
    static const struct option names[] = {
        {"timeout", required_argument, NULL, 't'},
        {"strict", no_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "j:h", names, NULL)) != -1;) {
        switch (option) {
        case 'j': self->workers = number_argument("-j", optarg, 1, MAX_WORKERS); break;
        case 't': self->deadline = crew_in_ns(duration_argument("--timeout", optarg)); break;
        case 's': self->strict = true; break;
        default:
            fputs("usage: walk [-j N] [--timeout SECONDS] [--strict] [PATH]\n"
                  "Prints the bytes in PATH and all below it, reading N folders at a time.\n"
                  "--strict stops at the first thing that cannot be read.\n",
                  option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
    }
    if (argc - optind > 1)
        errx(EXIT_USAGE, "one path at a time: '%s' is a second", argv[optind + 1]);
    self->root = optind < argc ? argv[optind] : ".";
}

/* A second Ctrl-C ends the program at once. A shell starts background commands with SIGINT
 * ignored, and that is kept. */
static void catch_first_interrupt(void)
{
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_handler == SIG_IGN)
        return;
    action.sa_handler = on_interrupt;
    action.sa_flags = (int)(SA_RESETHAND | SA_RESTART);
    sigaction(SIGINT, &action, NULL);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    walk self = {.links_lock = PTHREAD_MUTEX_INITIALIZER};
    parse_options(&self, argc, argv);
    catch_first_interrupt();
    bool ok = walk_tree(&self);
    if (atomic_load(&interrupted))
        raise(SIGINT); /* so that a script that runs it stops too */
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

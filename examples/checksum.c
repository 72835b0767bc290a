/* SHA-256 of many files through crew_map, with the output of sha256sum.
 *
 * Files finish in any order. The progress callback, which never runs twice at once, prints each
 * line as soon as all the lines before it are out. */
#include "program.h"
#include "sha256_file.h"

#include <crew/crew.h>
#include <err.h>
#include <getopt.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BAR_WIDTH = 40, NO_BAR = -1 };

typedef struct file {
    const char *name;
    mode_t type; /* these three are 0 if it cannot be found */
    dev_t device;
    ino_t inode;
    bool waits_for_turn; /* it is read only after every file before it */
    unsigned char digest[SHA256_DIGEST_LENGTH];
    int error;            /* 0, an errno or LIBCRYPTO_FAILED */
    atomic_bool finished; /* publishes the three fields above to the progress callback */
} file;

/* Apart from `files`, only the progress callback uses it while the map runs. */
typedef struct report {
    file *files;
    size_t printed;
    bool any_unreadable;
    int write_error;
    bool draws_bar, prints_to_terminal;
    int bar_percent; /* what is on the screen, or NO_BAR */
} report;

static bool is_standard_input(const file *self) { return strcmp(self->name, "-") == 0; }

static void hash_file(file *self)
{
    self->error = is_standard_input(self) ? hash_descriptor(STDIN_FILENO, self->digest)
                                          : hash_path(self->name, self->digest);
}

static crew_result identify_item(size_t index, void *context)
{
    file *self = &((file *)context)[index];
    struct stat about;
    /* A failure is reported later, when the file is read. */
    if ((is_standard_input(self) ? fstat(STDIN_FILENO, &about) : stat(self->name, &about)) == 0) {
        self->type = about.st_mode & S_IFMT;
        self->device = about.st_dev;
        self->inode = about.st_ino;
    }
    return crew_ok(NULL);
}

/* Two readers of one stream would split its bytes between them. Standard input may be named twice.
 * So may a pipe, under any of its names. A terminal's names do not even share an inode. */
static bool may_share_a_stream(const file *files, const file *self)
{
    if (is_standard_input(self) || S_ISCHR(self->type))
        return true;
    for (const file *earlier = files; S_ISFIFO(self->type) && earlier < self; earlier++)
        if (earlier->device == self->device && earlier->inode == self->inode)
            return true;
    return false;
}

static crew_result hash_item(size_t index, void *context)
{
    file *files = ((report *)context)->files, *self = &files[index];
    self->waits_for_turn = may_share_a_stream(files, self);
    if (!self->waits_for_turn)
        hash_file(self);
    crew_result result = self->error ? crew_fail(self->error) : crew_ok(NULL);
    atomic_store(&self->finished, true);
    return result;
}

static void erase_bar(report *self)
{
    if (self->bar_percent != NO_BAR)
        fputs("\r\033[K", stderr);
    self->bar_percent = NO_BAR;
}

static void draw_bar(report *self, size_t done, size_t count)
{
    int percent = (int)(done * 100 / count);
    if (!self->draws_bar || percent == self->bar_percent)
        return;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '#', (size_t)(percent * BAR_WIDTH / 100));
    fprintf(stderr, "\r[%-*s] %3d%% %zu/%zu", BAR_WIDTH, bar, percent, done, count);
    self->bar_percent = percent;
}

/* errno belongs to the thread, and the next callback may run on another. */
static void note_write_error(report *self)
{
    if (!self->write_error && ferror(stdout))
        self->write_error = errno;
}

static void print_file(report *self, file *next)
{
    if (self->prints_to_terminal)
        erase_bar(self);
    if (next->waits_for_turn)
        hash_file(next);
    if (next->error) {
        fflush(stdout);
        note_write_error(self);
        erase_bar(self);
        print_error(next->name, next->error);
        self->any_unreadable = true;
    } else {
        print_digest(next->name, next->digest);
        note_write_error(self);
    }
}

static void on_progress(size_t done, size_t count, void *context)
{
    report *self = context;
    while (self->printed < count && atomic_load(&self->files[self->printed].finished))
        print_file(self, &self->files[self->printed++]);
    draw_bar(self, done, count);
}

static bool checksum_files(crew_queue *queue, file *files, size_t count)
{
    report self = {
        .files = files,
        .draws_bar = isatty(STDERR_FILENO),
        .prints_to_terminal = isatty(STDOUT_FILENO),
        .bar_percent = NO_BAR,
    };
    crew_map_options options = {.keep_going = true, .on_progress = on_progress};
    crew_status status = crew_map(queue, count, identify_item, files, NULL, NULL).status;
    if (status == CREW_OK)
        status = crew_map(queue, count, hash_item, &self, &options, NULL).status;
    erase_bar(&self);
    if (status != CREW_OK && status != CREW_FAILED)
        warnx("cannot hash the files: %s", crew_status_text(status));
    fflush(stdout);
    note_write_error(&self);
    if (self.write_error)
        warnx("cannot write to standard output: %s", strerror(self.write_error));
    return status == CREW_OK && !self.any_unreadable && !self.write_error;
}

static int parse_options(int argc, char **argv)
{
    static const struct option names[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int workers = crew_cpu_count();
    for (int option; (option = getopt_long(argc, argv, "j:h", names, NULL)) != -1;) {
        if (option != 'j') {
            fputs("usage: checksum [-j N] [FILE...]\n"
                  "Prints the SHA-256 of each FILE, N at a time. - or no FILE is standard input.\n",
                  option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
        workers = number_argument("-j", optarg, 1, MAX_WORKERS);
    }
    return workers;
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    crew_pool_options options = {.workers = parse_options(argc, argv)};
    size_t count = optind < argc ? (size_t)(argc - optind) : 1;
    file *files = calloc(count, sizeof *files);
    if (!files)
        err(EXIT_FAILURE, "cannot list the files");
    for (size_t i = 0; i < count; i++)
        files[i].name = optind < argc ? argv[(size_t)optind + i] : "-";

    /* libcrypto sets itself up at its first hash, with atomics that ThreadSanitizer cannot see. */
    unsigned char unused[EVP_MAX_MD_SIZE];
    if (!EVP_Digest("", 0, unused, NULL, EVP_sha256(), NULL))
        errx(EXIT_FAILURE, "libcrypto has no SHA-256");

    crew_pool *pool = NULL;
    bool ok = succeeded(crew_pool_create(&options, &pool), "start the workers") &&
              checksum_files(crew_pool_queue(pool), files, count);
    ok &= crew_pool_destroy(pool) == CREW_OK;
    free(files);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

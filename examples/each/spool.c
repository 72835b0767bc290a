#include "spool.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool write_all(int fd, const char *bytes, size_t size)
{
    for (ssize_t written; size > 0; bytes += written, size -= (size_t)written)
        if ((written = write(fd, bytes, size)) < 0)
            return false;
    return true;
}

static bool open_file(spool *self)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/each-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return false;
    unlink(path);
    self->file = fd;
    return true;
}

bool spool_append(spool *self, const char *bytes, size_t size)
{
    if (!self->file && size <= sizeof self->head - self->head_size) {
        memcpy(self->head + self->head_size, bytes, size);
        self->head_size += size;
        return true;
    }
    /* The seek goes back over what a failed append has left. */
    if ((!self->file && !open_file(self)) || lseek(self->file, self->file_size, SEEK_SET) < 0 ||
        !write_all(self->file, bytes, size))
        return false;
    self->file_size += (off_t)size;
    return true;
}

bool spool_write_to(const spool *self, int fd)
{
    char piece[64 * 1024];
    bool ok = write_all(fd, self->head, self->head_size);
    for (off_t done = 0, left; ok && (left = self->file_size - done) > 0;) {
        size_t wanted = left < (off_t)sizeof piece ? (size_t)left : sizeof piece;
        ssize_t size = pread(self->file, piece, wanted, done);
        ok = size > 0 && write_all(fd, piece, (size_t)size);
        done += size;
    }
    return ok;
}

void spool_clear(spool *self)
{
    if (self->file)
        close(self->file);
    self->head_size = 0;
    self->file_size = 0;
    self->file = 0;
}

/* A process that is killed cannot tidy up, and SIGKILL is what the kernel and batch schedulers
 * send. So a small child process is told of each scratch folder through a pipe, and when the pipe
 * closes, because the command has ended in whatever way, it removes those that are left. */
#include "tools/formats/scratch.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/cli/text.h"

static pid_t sweeper;
static int to_sweeper = -1;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void sweep_when_closed(int descriptor)
{
    setsid(); /* out of reach of the Ctrl-C that stops the command */
    FILE *stream = fdopen(descriptor, "r");
    Strings folders = {0};
    char *path = NULL;
    size_t capacity = 0;
    /* A path with no terminator was cut short, and would name some other folder. */
    while (stream && getdelim(&path, &capacity, '\0', stream) > 0 && !feof(stream))
        strings_add(&folders, path);
    for (size_t i = 0; i < folders.count; i++)
        remove_tree(folders.items[i]);
    _exit(0);
}

static void stop_sweeper(void)
{
    close(to_sweeper);
    waitpid(sweeper, NULL, 0);
}

/* If it cannot start, outputs are as safe as ever: a kill just leaves a hidden folder behind. */
static void start_sweeper(void)
{
    int ends[2]; /* sockets, since a write to those can be kept from raising SIGPIPE */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    sweeper = fork();
    if (sweeper == 0) {
        close(ends[1]);
        sweep_when_closed(ends[0]);
    }
    close(ends[0]);
    to_sweeper = ends[1];
    if (sweeper > 0)
        atexit(stop_sweeper);
}

char *scratch_create(const char *place)
{
    if (to_sweeper < 0)
        start_sweeper();
    char *path = format_text("%s/.karat-XXXXXX", place);
    if (!mkdtemp(path)) {
        int reason = errno;
        free(path);
        errno = reason;
        return NULL;
    }
    send(to_sweeper, path, strlen(path) + 1, MSG_NOSIGNAL);
    return path;
}

void scratch_remove(char *path)
{
    remove_tree(path);
    free(path);
}

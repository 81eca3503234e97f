/* Preloaded by test_replacing.py: a file system that cannot exchange two names, as NFS cannot.
 * RENAMES has a letter for each rename to a folder named "bundle" that is not in the way: f fails
 * it, k kills the process, and any other lets it through. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    (void)from_folder, (void)from, (void)to_folder, (void)to, (void)flags;
    errno = EINVAL;
    return -1;
}

int rename(const char *from, const char *to)
{
    static size_t count;
    const char *plan = getenv("RENAMES");
    if (plan && strcmp(basename(to), "bundle") == 0 && access(to, F_OK) != 0 && plan[count]) {
        char step = plan[count++];
        if (step == 'k')
            (void)raise(SIGKILL);
        if (step == 'f') {
            errno = EIO;
            return -1;
        }
    }
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

#include "tools/render/ffmpeg.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/cli/message.h"
#include "tools/render/codecs.h"

char *ffmpeg_file_name(const char *path)
{
    char *real = realpath(path, NULL); /* /dev/stdin would be another file there */
    char *name = format_text("file:%s", real ? real : path);
    free(real);
    return name;
}

/* ffmpeg holds an 8-bit image four times, from the file's bytes to those that it sends. With ours,
 * that makes five copies of three bytes. */
enum { BYTES_FOR_A_PIXEL = 15 };

char *ffmpeg_most_pixels(void)
{
    size_t affordable = karat_memory_left() / BYTES_FOR_A_PIXEL;
    return format_text("%.0f", fmin((double)affordable, MOST_MEGAPIXELS * 1e6));
}

static int spawn(Ffmpeg *ffmpeg, const char *const *arguments, int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(ffmpeg->messages), STDERR_FILENO);
    int error =
        posix_spawnp(&ffmpeg->pid, *arguments, &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

bool ffmpeg_start(Ffmpeg *ffmpeg, const char *const *arguments, const char *purpose)
{
    *ffmpeg = (Ffmpeg){.program = *arguments, .messages = tmpfile()};
    int ends[2]; /* sockets, since a write to those can be kept from raising SIGPIPE */
    if (!ffmpeg->messages || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail("cannot run %s: %s", *arguments, strerror(errno));
    ffmpeg->stream = fdopen(ends[0], "rb");
    int error = ffmpeg->stream ? spawn(ffmpeg, arguments, ends[1]) : ENOMEM;
    close(ends[1]);
    if (error)
        ffmpeg->pid = 0;
    if (error == ENOENT)
        return fail("%s needs ffmpeg, and there is no %s on the PATH: install the package ffmpeg",
                    purpose, *arguments);
    return !error || fail("cannot run %s: %s", *arguments, strerror(error));
}

/* ffmpeg writes a header of three lines: "P6", "WIDTH HEIGHT" and the value of white. */
static bool read_header(FILE *stream, unsigned long numbers[3])
{
    char line[64], *end;
    if (!fgets(line, sizeof line, stream) || strcmp(line, "P6\n") != 0 ||
        !fgets(line, sizeof line, stream))
        return false;
    numbers[0] = strtoul(line, &end, 10);
    numbers[1] = strtoul(end, NULL, 10);
    numbers[2] = fgets(line, sizeof line, stream) ? strtoul(line, NULL, 10) : 0;
    return numbers[2] == UINT8_MAX || numbers[2] == UINT16_MAX;
}

bool ffmpeg_read_pixels(Ffmpeg *ffmpeg, karat_tensor **pixels)
{
    karat_tensor_free(*pixels);
    *pixels = NULL;
    if (ungetc(getc(ffmpeg->stream), ffmpeg->stream) == EOF)
        return true;
    unsigned long header[3];
    if (!read_header(ffmpeg->stream, header))
        return fail("ffmpeg gave something else than an image");
    if (!create_pixels(header[0], header[1], header[2] == UINT16_MAX ? 16 : 8, pixels))
        return false;
    size_t bytes = karat_tensor_bytes(*pixels);
    if (fread(karat_tensor_data(*pixels), 1, bytes, ffmpeg->stream) != bytes)
        return fail("ffmpeg stopped in the middle of an image");
    uint16_t *samples = karat_tensor_data(*pixels);
    for (size_t i = 0; header[2] == UINT16_MAX && i < bytes / 2; i++)
        samples[i] = ntohs(samples[i]);
    return true;
}

bool ffmpeg_write(Ffmpeg *ffmpeg, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent =
            send(fileno(ffmpeg->stream), (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

/* After an error in the data ffmpeg makes pixels up and goes on, so any complaint is a failure. */
static bool check_outcome(const Ffmpeg *ffmpeg, int status)
{
    char line[400];
    rewind(ffmpeg->messages);
    if (!fgets(line, sizeof line, ffmpeg->messages))
        return status == 0 || fail("%s failed without a message", ffmpeg->program);
    line[strcspn(line, "\r\n")] = '\0';
    const char *text = line, *bracket;
    while (*text == '[' && (bracket = strstr(text, "] "))) /* "[h264 @ 0x55d0] " */
        text = bracket + strlen("] ");
    if (strstr(text, "max pixel count"))
        return fail("the image is past the memory limit or the limit of %d megapixels (%s: %.*s)",
                    MOST_MEGAPIXELS, ffmpeg->program, (int)strcspn(text, ","), text);
    return fail("%s: %s", ffmpeg->program, text);
}

bool ffmpeg_end(Ffmpeg *ffmpeg, bool ok)
{
    if (ffmpeg->pid && !ok)
        kill(ffmpeg->pid, SIGKILL);
    if (ffmpeg->stream)
        fclose(ffmpeg->stream);
    int status = 0;
    while (ffmpeg->pid && waitpid(ffmpeg->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    ok = ok && (!ffmpeg->pid || check_outcome(ffmpeg, status));
    if (ffmpeg->messages)
        fclose(ffmpeg->messages);
    *ffmpeg = (Ffmpeg){0};
    return ok;
}

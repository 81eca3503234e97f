/* Runs ffmpeg or ffprobe, which read and write the formats that Karat links no library for. */
#ifndef KARAT_TOOLS_RENDER_FFMPEG_H
#define KARAT_TOOLS_RENDER_FFMPEG_H

#include <karat.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Zeros are none. */
typedef struct {
    const char *program;
    pid_t pid;
    FILE *stream;   /* joined to its standard input and output */
    FILE *messages; /* its standard error */
} Ffmpeg;

/* The name by which ffmpeg reaches this file and nothing else: never an option or a URL. It goes to
 * free(). */
char *ffmpeg_file_name(const char *path);

/* The value of its option -max_pixels, for free(). It refuses a larger image before decoding it. */
char *ffmpeg_most_pixels(void);

/* `arguments` starts with the program and ends with NULL. No shell sees them. `purpose` completes
 * "... needs ffmpeg". Call ffmpeg_end whether or not this succeeds. */
bool ffmpeg_start(Ffmpeg *ffmpeg, const char *const *arguments, const char *purpose);

/* Reads one PPM image of its output into `*pixels`, as read_image gives them; a tensor that is
 * there already is replaced. At the end of the output it leaves NULL. */
bool ffmpeg_read_pixels(Ffmpeg *ffmpeg, karat_tensor **pixels);

/* False if it no longer listens, and ffmpeg_end then says why. */
bool ffmpeg_write(Ffmpeg *ffmpeg, const void *data, size_t size);

/* If `ok`, waits for it, and fails with its first complaint if it had one. Otherwise stops it. */
bool ffmpeg_end(Ffmpeg *ffmpeg, bool ok);

/* Has ffmpeg convert colours with all of its accuracy. */
#define FFMPEG_SCALING "-sws_flags", "bilinear+accurate_rnd+full_chroma_int"

#endif

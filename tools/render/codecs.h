/* The formats, for image.c. */
#ifndef KARAT_TOOLS_RENDER_CODECS_H
#define KARAT_TOOLS_RENDER_CODECS_H

#include <stdio.h>

#include "tools/formats/file.h"
#include "tools/render/image.h"

typedef enum {
    FILE_UNKNOWN,
    FILE_JPEG,
    FILE_PNG,
    FILE_WEBP,
    FILE_BMP,
    FILE_TIFF,
    FILE_BIG_TIFF,
    FILE_VIDEO
} FileKind;

/* By its first bytes. A pipe is FILE_UNKNOWN, since looking into it would use them up. */
FileKind kind_of_file(const char *path);

/* Both leave the pixels as they are stored, and set `*orientation` if the file has one. The caller
 * frees the pixels whether or not they succeed. */
bool decode_jpeg(FILE *stream, karat_tensor **pixels, int *orientation);
bool decode_png(FILE *stream, karat_tensor **pixels, int *orientation);

bool encode_jpeg(FILE *stream, const Image *image);
bool encode_png(FILE *stream, const Image *image);
bool encode_grey16_png(FILE *stream, const uint16_t *values, int width, int height);

/* Checks the size against the limits, and allocates. */
bool create_pixels(uint64_t width, uint64_t height, int bits, karat_tensor **pixels);

/* These leave `*orientation` alone if they find none. `data` is a TIFF structure, as EXIF is. */
void read_orientation(const uint8_t *data, size_t size, int *orientation);
void read_webp_orientation(FILE *stream, int *orientation);

/* Does likewise, and fails for a kind of TIFF that ffmpeg would get wrong. */
bool read_tiff_tags(FILE *stream, int *orientation);

bool turn_upright(karat_tensor **pixels, int orientation);

#endif

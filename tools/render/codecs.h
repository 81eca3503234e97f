/* The two formats, for image.c. */
#ifndef KARAT_TOOLS_RENDER_CODECS_H
#define KARAT_TOOLS_RENDER_CODECS_H

#include <stdio.h>

#include "tools/formats/file.h"
#include "tools/render/image.h"

/* Both leave the pixels as they are stored, and set `*orientation` if the file has one. The caller
 * frees the pixels whether or not they succeed. */
bool decode_jpeg(Bytes file, Image *image, int *orientation);
bool decode_png(Bytes file, Image *image, int *orientation);

bool encode_jpeg(FILE *stream, const Image *image);
bool encode_png(FILE *stream, const Image *image);
bool encode_grey16_png(FILE *stream, const uint16_t *values, int width, int height);

/* Checks the size against the limit, and allocates. */
bool create_image(uint32_t width, uint32_t height, Image *image);

/* `data` is a TIFF structure, as EXIF is stored. Leaves `*orientation` alone if it holds none. */
void read_orientation(const uint8_t *data, size_t size, int *orientation);
bool turn_upright(Image *image, int orientation);

#endif

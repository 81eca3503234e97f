/* Reading and writing image files. */
#ifndef KARAT_TOOLS_RENDER_IMAGE_H
#define KARAT_TOOLS_RENDER_IMAGE_H

#include <karat.h>
#include <stdbool.h>

/* A larger image is refused before it is decoded. */
enum { MOST_MEGAPIXELS = 150 };

/* Red, green and blue bytes, row by row. */
typedef struct {
    uint8_t *pixels;
    int width, height;
} Image;

/* Whether the name or the first bytes are an image's, even of a format that Karat does not read. */
bool looks_like_image(const char *path);

/* Gives a tensor of height x width x 3, in uint8, or in uint16 if the file has that depth. It comes
 * from the library, so that the memory limit counts it.
 *
 * Goes by the content, whatever the name, and turns the image upright as its EXIF data says. Alpha,
 * gamma and colour profiles are ignored, as they are in training. Errors name the path. */
bool read_image(const char *path, karat_tensor **pixels);

/* Such a tensor as the library takes it, with the setting "bits". */
karat_image view_of(const karat_tensor *pixels);
int bits_of(const karat_tensor *pixels);

/* The same memory, to draw on. Samples of 16 bits become bytes, which spoils the tensor. */
Image canvas_over(karat_tensor *pixels);

bool has_jpeg_extension(const char *path);

/* JPEG if the path has such an extension, and otherwise PNG. */
bool write_image(const char *path, const Image *image);
bool write_grey16_png(const char *path, const uint16_t *values, int width, int height);

#endif

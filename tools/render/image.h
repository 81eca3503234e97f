/* Reading and writing JPEG and PNG files. */
#ifndef KARAT_TOOLS_RENDER_IMAGE_H
#define KARAT_TOOLS_RENDER_IMAGE_H

#include <karat.h>
#include <stdbool.h>

/* A larger image is refused before it is decoded. */
enum { MOST_MEGAPIXELS = 150 };

/* Red, green and blue bytes, row by row. `pixels` goes to free(). */
typedef struct {
    uint8_t *pixels;
    int width, height;
} Image;

static inline karat_image image_view(const Image *image)
{
    return (karat_image){.pixels = image->pixels, .width = image->width, .height = image->height};
}

/* Whether the name or the first bytes are an image's, even of a format that Karat does not read. */
bool looks_like_image(const char *path);

/* Goes by the content, whatever the name, and turns the image upright as its EXIF data says. Alpha,
 * gamma and colour profiles are ignored, as they are in training. Errors name the path. */
bool read_image(const char *path, Image *image);

bool has_jpeg_extension(const char *path);

/* JPEG if the path has such an extension, and otherwise PNG. */
bool write_image(const char *path, const Image *image);
bool write_grey16_png(const char *path, const uint16_t *values, int width, int height);

#endif

/* Through libpng's full interface: the simplified one would apply gamma to the values. */
#include <png.h>

#include "tools/cli/message.h"
#include "tools/render/codecs.h"

enum { COMPRESSION_LEVEL = 3 }; /* several times faster than the default, for a little more size */

static void on_error(png_structp codec, const char *message)
{
    set_error("PNG: %s", message);
    png_longjmp(codec, 1);
}

static void on_warning(png_structp codec, const char *message)
{
    (void)codec; /* they are about colour profiles and other chunks that are not used here */
    (void)message;
}

static void read_bytes(png_structp codec, png_bytep destination, size_t size)
{
    if (fread(destination, 1, size, png_get_io_ptr(codec)) != size)
        png_error(codec, "the file is cut short");
}

static bool decode(png_structp codec, png_infop info, karat_tensor **pixels, int *orientation)
{
    if (setjmp(png_jmpbuf(codec)))
        return false;
    png_set_user_limits(codec, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* create_pixels has the limit */
    png_read_info(codec, info);
    png_uint_32 width = png_get_image_width(codec, info),
                height = png_get_image_height(codec, info);
    if (!create_pixels(width, height, png_get_bit_depth(codec, info) == 16 ? 16 : 8, pixels))
        return false;

    png_set_expand(codec);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && bits_of(*pixels) == 16)
        png_set_swap(codec);
    png_set_strip_alpha(codec);
    png_set_gray_to_rgb(codec);
    int passes = png_set_interlace_handling(codec);
    png_read_update_info(codec, info);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < height; y++)
            png_read_row(codec,
                         (png_bytep)karat_tensor_data(*pixels) + y * png_get_rowbytes(codec, info),
                         NULL);
    png_read_end(codec, info);

    png_bytep exif;
    png_uint_32 exif_size;
    if (png_get_eXIf_1(codec, info, &exif_size, &exif))
        read_orientation(exif, exif_size, orientation);
    return true;
}

bool decode_png(FILE *stream, karat_tensor **pixels, int *orientation)
{
    png_structp codec = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    png_infop info = png_create_info_struct(codec);
    png_set_read_fn(codec, stream, read_bytes);
    bool ok = info ? decode(codec, info, pixels, orientation) : fail("out of memory");
    png_destroy_read_struct(&codec, &info, NULL);
    return ok;
}

typedef struct {
    const void *data;
    int width, height, bit_depth, colour_type;
} Raster;

static bool encode_with(png_structp codec, png_infop info, FILE *stream, const Raster *raster)
{
    if (setjmp(png_jmpbuf(codec)))
        return false;
    png_init_io(codec, stream);
    png_set_compression_level(codec, COMPRESSION_LEVEL);
    png_set_IHDR(codec, info, raster->width, raster->height, raster->bit_depth, raster->colour_type,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(codec, info);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(codec);
    for (int y = 0; y < raster->height; y++)
        png_write_row(codec, (png_const_bytep)raster->data + y * png_get_rowbytes(codec, info));
    png_write_end(codec, NULL);
    return true;
}

static bool encode(FILE *stream, Raster raster)
{
    png_structp codec = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    png_infop info = png_create_info_struct(codec);
    bool ok = info ? encode_with(codec, info, stream, &raster) : fail("out of memory");
    png_destroy_write_struct(&codec, &info);
    return ok;
}

bool encode_png(FILE *stream, const Image *image)
{
    return encode(stream,
                  (Raster){image->pixels, image->width, image->height, 8, PNG_COLOR_TYPE_RGB});
}

bool encode_grey16_png(FILE *stream, const uint16_t *values, int width, int height)
{
    return encode(stream, (Raster){values, width, height, 16, PNG_COLOR_TYPE_GRAY});
}

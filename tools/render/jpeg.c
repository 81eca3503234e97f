#include "tools/render/codecs.h"

#include <jerror.h>
#include <jpeglib.h>
#include <setjmp.h>
#include <string.h>

#include "tools/cli/message.h"

enum {
    QUALITY = 92,
    EXIF_MARKER = JPEG_APP0 + 1,
    MOST_SCANS = 500 /* real progressive files have about ten, and each is a pass over the image */
};

/* libjpeg reports an error by calling a function that must not return. */
typedef struct {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
} Errors;

static void on_error(j_common_ptr codec)
{
    char message[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, message);
    set_error("%s", message);
    longjmp(((Errors *)codec->err)->escape, 1);
}

/* After these warnings libjpeg would make pixels up. */
static void on_message(j_common_ptr codec, int level)
{
    int code = codec->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_MUST_RESYNC || code == JWRN_HUFF_BAD_CODE))
        on_error(codec);
}

static void on_progress(j_common_ptr codec)
{
    if (((j_decompress_ptr)codec)->input_scan_number > MOST_SCANS) {
        set_error("the JPEG has more than %d scans", MOST_SCANS);
        longjmp(((Errors *)codec->err)->escape, 1);
    }
}

static struct jpeg_error_mgr *catch_errors(Errors *errors)
{
    jpeg_std_error(&errors->manager);
    errors->manager.error_exit = on_error;
    errors->manager.emit_message = on_message;
    return &errors->manager;
}

/* Adobe's files, which are nearly all, store 255 minus the ink. */
static void cmyk_to_rgb(const uint8_t *cmyk, bool inverted, int width, uint8_t *rgb)
{
    int flip = inverted ? 0 : 255;
    for (int x = 0; x < width; x++, cmyk += 4)
        for (int channel = 0; channel < 3; channel++)
            *rgb++ = (uint8_t)(((cmyk[channel] ^ flip) * (cmyk[3] ^ flip) + 127) / 255);
}

/* libjpeg holds all the coefficients of a progressive file at once, in memory of its own. So see
 * first that the limit has room for them. */
static bool check_room_for_scans(j_decompress_ptr codec)
{
    uint64_t coefficients = 0;
    for (int i = 0; jpeg_has_multiple_scans(codec) && i < codec->num_components; i++)
        coefficients += (uint64_t)codec->comp_info[i].width_in_blocks *
                        codec->comp_info[i].height_in_blocks * DCTSIZE2;
    return coefficients * sizeof(JCOEF) <= karat_memory_left() ||
           fail("out of memory: a progressive JPEG of %u by %u pixels would pass the memory limit",
                codec->image_width, codec->image_height);
}

static bool read_pixels(j_decompress_ptr codec, karat_tensor **pixels)
{
    if (!create_pixels(codec->image_width, codec->image_height, 8, pixels) ||
        !check_room_for_scans(codec))
        return false;
    Image image = canvas_over(*pixels);
    bool is_cmyk = codec->out_color_space == JCS_CMYK;
    codec->out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(codec);
    JSAMPARRAY inks =
        codec->mem->alloc_sarray((j_common_ptr)codec, JPOOL_IMAGE, 4 * codec->image_width, 1);
    for (int y = 0; y < image.height; y++) {
        uint8_t *row = image.pixels + 3 * (size_t)y * image.width;
        jpeg_read_scanlines(codec, is_cmyk ? inks : &row, 1);
        if (is_cmyk)
            cmyk_to_rgb(*inks, codec->saw_Adobe_marker, image.width, row);
    }
    return true;
}

static bool decode(j_decompress_ptr codec, FILE *stream, karat_tensor **pixels, int *orientation)
{
    static const char exif[] = "Exif\0";
    static struct jpeg_progress_mgr progress = {.progress_monitor = on_progress};
    if (setjmp(((Errors *)codec->err)->escape))
        return false;
    jpeg_create_decompress(codec);
    codec->progress = &progress;
    jpeg_stdio_src(codec, stream);
    jpeg_save_markers(codec, EXIF_MARKER, 0xFFFF);
    jpeg_read_header(codec, TRUE);
    for (jpeg_saved_marker_ptr marker = codec->marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof exif && memcmp(marker->data, exif, sizeof exif) == 0)
            read_orientation(marker->data + sizeof exif, marker->data_length - sizeof exif,
                             orientation);
    return read_pixels(codec, pixels);
}

bool decode_jpeg(FILE *stream, karat_tensor **pixels, int *orientation)
{
    Errors errors;
    struct jpeg_decompress_struct codec = {.err = catch_errors(&errors)};
    bool ok = decode(&codec, stream, pixels, orientation);
    jpeg_destroy_decompress(&codec);
    return ok;
}

static bool encode(j_compress_ptr codec, FILE *stream, const Image *image)
{
    if (setjmp(((Errors *)codec->err)->escape))
        return false;
    jpeg_create_compress(codec);
    jpeg_stdio_dest(codec, stream);
    codec->image_width = image->width;
    codec->image_height = image->height;
    codec->input_components = 3;
    codec->in_color_space = JCS_RGB;
    jpeg_set_defaults(codec);
    jpeg_set_quality(codec, QUALITY, TRUE);
    /* Colour at full resolution, or thin lines and small text would smear. */
    codec->comp_info->h_samp_factor = codec->comp_info->v_samp_factor = 1;
    jpeg_start_compress(codec, TRUE);
    for (int y = 0; y < image->height; y++)
        jpeg_write_scanlines(codec, &(JSAMPROW){image->pixels + 3 * (size_t)y * image->width}, 1);
    jpeg_finish_compress(codec);
    return true;
}

bool encode_jpeg(FILE *stream, const Image *image)
{
    Errors errors;
    struct jpeg_compress_struct codec = {.err = catch_errors(&errors)};
    bool ok = encode(&codec, stream, image);
    jpeg_destroy_compress(&codec);
    return ok;
}

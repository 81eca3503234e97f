#include "tools/render/image.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/pending.h"
#include "tools/render/codecs.h"
#include "tools/render/ffmpeg.h"

/* ? stands for any byte, and 0 for a zero byte. */
static const struct {
    const char *start;
    FileKind kind;
} SIGNATURES[] = {
    {"\xFF\xD8\xFF", FILE_JPEG},   {"\x89PNG", FILE_PNG},
    {"RIFF????WEBP", FILE_WEBP},   {"BM??????????00??00", FILE_BMP},
    {"II*0", FILE_TIFF},           {"MM0*", FILE_TIFF},
    {"II+0", FILE_BIG_TIFF},       {"MM0+", FILE_BIG_TIFF},
    {"????ftyphei", FILE_UNKNOWN}, /* HEIC and AVIF photos, in the container of MP4 */
    {"????ftypmif", FILE_UNKNOWN}, {"????ftypavif", FILE_UNKNOWN},
    {"????ftyp", FILE_VIDEO},      {"\x1A\x45\xDF\xA3", FILE_VIDEO}, /* Matroska and WebM */
    {"RIFF????AVI ", FILE_VIDEO},
};

static bool starts_with(Bytes file, const char *signature)
{
    for (size_t i = 0; signature[i]; i++)
        if (i == file.size ||
            (signature[i] != '?' &&
             file.data[i] != (signature[i] == '0' ? 0 : (unsigned char)signature[i])))
            return false;
    return true;
}

FileKind kind_of_file(const char *path)
{
    FILE *stream = is_regular_file(path) ? fopen(path, "rb") : NULL;
    if (!stream)
        return FILE_UNKNOWN;
    unsigned char first[32];
    Bytes start = {first, fread(first, 1, sizeof first, stream)};
    fclose(stream);
    for (size_t i = 0; i < LENGTH(SIGNATURES); i++)
        if (starts_with(start, SIGNATURES[i].start))
            return SIGNATURES[i].kind;
    return FILE_UNKNOWN;
}

bool has_jpeg_extension(const char *path)
{
    return has_extension(path, ".jpg") || has_extension(path, ".jpeg");
}

bool looks_like_image(const char *path)
{
    static const char *const extensions[] = {".jpg",  ".jpeg", ".png", ".webp", ".heic",
                                             ".avif", ".bmp",  ".gif", ".tif",  ".tiff"};
    for (size_t i = 0; i < LENGTH(extensions); i++)
        if (has_extension(path, extensions[i]))
            return true;
    /* Not TIFF, whose first bytes are also those of cameras' raw files. */
    FileKind kind = kind_of_file(path);
    return kind == FILE_JPEG || kind == FILE_PNG || kind == FILE_WEBP || kind == FILE_BMP;
}

bool create_pixels(uint64_t width, uint64_t height, int bits, karat_tensor **pixels)
{
    unsigned long long across = width, down = height;
    if ((double)width * (double)height > MOST_MEGAPIXELS * 1e6)
        return fail("%llu by %llu pixels is past the limit of %d megapixels", across, down,
                    MOST_MEGAPIXELS);
    const int64_t dims[] = {(int64_t)height, (int64_t)width, 3};
    return check(karat_tensor_create(bits == 16 ? KARAT_UINT16 : KARAT_UINT8, 3, dims, pixels)) ||
           failed_in("%llu by %llu pixels", across, down);
}

karat_image view_of(const karat_tensor *pixels)
{
    const int64_t *dims = karat_tensor_dims(pixels);
    return (karat_image){
        .pixels = karat_tensor_data(pixels), .width = (int)dims[1], .height = (int)dims[0]};
}

int bits_of(const karat_tensor *pixels)
{
    return karat_tensor_type(pixels) == KARAT_UINT16 ? 16 : 8;
}

Image canvas_over(karat_tensor *pixels)
{
    karat_image view = view_of(pixels);
    Image image = {karat_tensor_data(pixels), view.width, view.height};
    const uint16_t *wide = karat_tensor_data(pixels);
    for (int64_t i = 0, count = bits_of(pixels) == 16 ? karat_tensor_count(pixels) : 0; i < count;
         i++)
        image.pixels[i] = (uint8_t)(wide[i] >> 8);
    return image;
}

typedef struct {
    const char *purpose, *demuxer, *filters;
} Decoding;

static const Decoding BMP = {"reading BMP", "bmp_pipe", "format=rgb24"};
static const Decoding TIFF = {"reading TIFF", "tiff_pipe", "format=rgb24|rgb48be"};
/* With its chroma enlarged in a step of its own, a lossy file comes out as from libwebp. */
static const Decoding WEBP = {"reading WebP", "webp_pipe",
                              "format=yuv444p|yuva444p|argb,format=rgb24"};

/* The demuxer is named, so that ffmpeg takes neither the name for a pattern nor the content for
 * another format. Only its newer releases turn a photo upright, so none is let to. */
static bool decode_with_ffmpeg(const char *path, Decoding how, karat_tensor **pixels)
{
    char *name = ffmpeg_file_name(path), *most_pixels = ffmpeg_most_pixels();
    /* clang-format off */
    const char *arguments[] = {
        "ffmpeg", "-nostdin", "-v", "error", "-protocol_whitelist", "file", "-noautorotate",
        "-max_pixels", most_pixels, "-f", how.demuxer, "-i", name, "-frames:v", "1",
        FFMPEG_SCALING, "-vf", how.filters, "-c:v", "ppm", "-f", "image2pipe", "pipe:1", NULL};
    /* clang-format on */
    Ffmpeg ffmpeg;
    bool ok = ffmpeg_start(&ffmpeg, arguments, how.purpose) && ffmpeg_read_pixels(&ffmpeg, pixels);
    free(most_pixels);
    free(name);
    return ffmpeg_end(&ffmpeg, ok) && (*pixels || fail("ffmpeg found no image in it"));
}

static bool decode(const char *path, FILE *stream, karat_tensor **pixels, int *orientation)
{
    FileKind kind = kind_of_file(path);
    int first = ungetc(getc(stream), stream); /* all that a pipe lets us see */
    if (first == EOF)
        return fail("%s", ferror(stream) ? strerror(errno) : "the file is empty");
    if (kind == FILE_JPEG || first == 0xFF)
        return decode_jpeg(stream, pixels, orientation);
    if (kind == FILE_PNG || first == 0x89)
        return decode_png(stream, pixels, orientation);
    if (kind == FILE_BMP)
        return decode_with_ffmpeg(path, BMP, pixels);
    if (kind == FILE_WEBP) {
        read_webp_orientation(stream, orientation);
        return decode_with_ffmpeg(path, WEBP, pixels);
    }
    if (kind == FILE_TIFF)
        return read_tiff_tags(stream, orientation) && decode_with_ffmpeg(path, TIFF, pixels);
    if (kind == FILE_BIG_TIFF)
        return fail("ffmpeg does not read BigTIFF: save it as PNG");
    return fail("this is not a JPEG or PNG image%s",
                is_regular_file(path) ? ", nor WebP, BMP or TIFF" : "");
}

bool read_image(const char *path, karat_tensor **pixels)
{
    *pixels = NULL;
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail("cannot read %s: %s", path, strerror(errno));
    int orientation = 1;
    bool ok = (decode(path, stream, pixels, &orientation) && turn_upright(pixels, orientation)) ||
              failed_in("%s", path);
    fclose(stream);
    if (!ok) {
        karat_tensor_free(*pixels);
        *pixels = NULL;
    }
    return ok;
}

bool write_image(const char *path, const Image *image)
{
    Pending pending;
    bool ok = pending_begin(&pending, path, PENDING_FILE) &&
              ((has_jpeg_extension(path) ? encode_jpeg : encode_png)(pending.stream, image) ||
               failed_in("%s", path));
    return pending_end(&pending, ok);
}

bool write_grey16_png(const char *path, const uint16_t *values, int width, int height)
{
    Pending pending;
    bool ok = pending_begin(&pending, path, PENDING_FILE) &&
              (encode_grey16_png(pending.stream, values, width, height) || failed_in("%s", path));
    return pending_end(&pending, ok);
}

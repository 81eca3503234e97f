#include "tools/render/image.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/cli/message.h"
#include "tools/formats/pending.h"
#include "tools/render/codecs.h"

static bool starts_with(Bytes file, const char *signature)
{
    return file.size >= strlen(signature) && memcmp(file.data, signature, strlen(signature)) == 0;
}

static bool is_jpeg(Bytes file)
{
    return starts_with(file, "\xFF\xD8\xFF");
}

static bool is_png(Bytes file)
{
    return starts_with(file, "\x89PNG");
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

    /* Looking into a pipe would use its bytes up. */
    struct stat status;
    FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!stream)
        return false;
    unsigned char first[4];
    Bytes start = {first, fread(first, 1, sizeof first, stream)};
    fclose(stream);
    return is_jpeg(start) || is_png(start);
}

bool create_image(uint32_t width, uint32_t height, Image *image)
{
    uint64_t pixels = (uint64_t)width * height;
    if (pixels > MOST_MEGAPIXELS * UINT64_C(1000000))
        return fail("%u by %u pixels is past the limit of %d megapixels", width, height,
                    MOST_MEGAPIXELS);
    *image = (Image){malloc(3 * pixels), (int)width, (int)height};
    return image->pixels || fail("out of memory for %u by %u pixels", width, height);
}

static bool decode(Bytes file, Image *image)
{
    int orientation = 1;
    if (!is_jpeg(file) && !is_png(file))
        return fail("%s", file.size ? "this is not a JPEG or PNG image" : "the file is empty");
    return (is_jpeg(file) ? decode_jpeg : decode_png)(file, image, &orientation) &&
           turn_upright(image, orientation);
}

bool read_image(const char *path, Image *image)
{
    Bytes file = {0};
    *image = (Image){0};
    bool ok = read_file(path, &file) && (decode(file, image) || failed_in("%s", path));
    free(file.data);
    if (!ok) {
        free(image->pixels);
        *image = (Image){0};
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

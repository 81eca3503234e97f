/* A camera stores its pixels as the sensor saw them, and notes in EXIF how it was held. */
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>

#include "tools/render/codecs.h"

/* With its terminator, six bytes. libexif wants it, and some writers of WebP add it. */
static const char EXIF_HEADER[] = "Exif\0";

void read_orientation(const uint8_t *data, size_t size, int *orientation)
{
    unsigned char *block = allocate(sizeof EXIF_HEADER + size, 1);
    memcpy(block, EXIF_HEADER, sizeof EXIF_HEADER);
    memcpy(block + sizeof EXIF_HEADER, data, size);
    ExifData *exif = exif_data_new_from_data(block, (unsigned)(sizeof EXIF_HEADER + size));
    free(block);
    if (!exif)
        return;
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
        *orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif));
    else if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= 4)
        *orientation = (int)exif_get_long(entry->data, exif_data_get_byte_order(exif));
    exif_data_unref(exif);
}

/* libexif looks at no more than fits in one segment of a JPEG. */
enum { MOST_EXIF_BYTES = 1 << 16 };

/* After its header a WebP is chunks, each with a name and a length, and padded to an even size. */
void read_webp_orientation(FILE *stream, int *orientation)
{
    enum { HEADER_BYTES = 12, NAME_BYTES = 4 };
    uint8_t chunk[NAME_BYTES + 4];
    for (off_t skipped = HEADER_BYTES;
         fseeko(stream, skipped, SEEK_CUR) == 0 && fread(chunk, sizeof chunk, 1, stream) == 1;) {
        skipped = exif_get_long(chunk + NAME_BYTES, EXIF_BYTE_ORDER_INTEL);
        skipped += skipped % 2;
        if (memcmp(chunk, "EXIF", NAME_BYTES) != 0)
            continue;
        uint8_t *data = allocate(MOST_EXIF_BYTES, 1);
        size_t size = fread(data, 1, MOST_EXIF_BYTES, stream);
        size_t start =
            size > sizeof EXIF_HEADER && memcmp(data, EXIF_HEADER, sizeof EXIF_HEADER) == 0
                ? sizeof EXIF_HEADER
                : 0;
        read_orientation(data + start, size - start, orientation);
        free(data);
        return;
    }
}

/* Orientations 2 to 4 mirror the stored image, and 5 to 8 exchange its axes as well. */
bool turn_upright(karat_tensor **pixels, int orientation)
{
    if (orientation < 2 || orientation > 8)
        return true;
    bool transposed = orientation >= 5;
    bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

    karat_image stored = view_of(*pixels);
    int width = transposed ? stored.height : stored.width;
    int height = transposed ? stored.width : stored.height;
    karat_tensor *upright;
    if (!create_pixels(width, height, bits_of(*pixels), &upright))
        return false;
    size_t bytes = 3 * (size_t)bits_of(*pixels) / 8;
    uint8_t *pixel = karat_tensor_data(upright);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++, pixel += bytes) {
            size_t column = transposed ? y : x, row = transposed ? x : y;
            column = from_right ? stored.width - 1 - column : column;
            row = from_bottom ? stored.height - 1 - row : row;
            memcpy(pixel, stored.pixels + bytes * (row * stored.width + column), bytes);
        }
    karat_tensor_free(*pixels);
    *pixels = upright;
    return true;
}

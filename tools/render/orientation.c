/* A camera stores its pixels as the sensor saw them, and notes in EXIF how it was held. */
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>

#include "tools/render/codecs.h"

void read_orientation(const uint8_t *data, size_t size, int *orientation)
{
    static const char header[] = "Exif\0"; /* with its terminator, six bytes; libexif wants it */
    unsigned char *block = allocate(sizeof header + size, 1);
    memcpy(block, header, sizeof header);
    memcpy(block + sizeof header, data, size);
    ExifData *exif = exif_data_new_from_data(block, (unsigned)(sizeof header + size));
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

/* Orientations 2 to 4 mirror the stored image, and 5 to 8 exchange its axes as well. */
bool turn_upright(Image *image, int orientation)
{
    if (orientation < 2 || orientation > 8)
        return true;
    bool transposed = orientation >= 5;
    bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

    Image upright;
    if (!create_image(transposed ? image->height : image->width,
                      transposed ? image->width : image->height, &upright))
        return false;
    uint8_t *pixel = upright.pixels;
    for (int y = 0; y < upright.height; y++)
        for (int x = 0; x < upright.width; x++, pixel += 3) {
            size_t column = transposed ? y : x, row = transposed ? x : y;
            column = from_right ? image->width - 1 - column : column;
            row = from_bottom ? image->height - 1 - row : row;
            memcpy(pixel, image->pixels + 3 * (row * image->width + column), 3);
        }
    free(image->pixels);
    *image = upright;
    return true;
}

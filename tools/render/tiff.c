/* The tags of a TIFF's first page. ffmpeg decodes its pixels, but for some kinds of file gives
 * black or wrong ones with no complaint, so those are refused here. */
#include <libexif/exif-utils.h>

#include "tools/cli/message.h"
#include "tools/render/codecs.h"

enum { COMPRESSION = 259, COLOURS = 262, ORIENTATION = 274, TILE_WIDTH = 322, SAMPLE_FORMAT = 339 };
enum { OLD_JPEG = 6, JPEG = 7 }; /* compressions */
enum { YCBCR = 6 };              /* colours */
enum { UNSIGNED = 1 };           /* a sample format */

/* A directory is a count and then entries. An entry has a tag, a type, the number of its values,
 * and either those or, if they take more than four bytes, their place in the file. */
enum { TAG = 0, TYPE = 2, COUNT = 4, VALUE = 8, ENTRY_BYTES = 12 };

static bool read_at(FILE *stream, off_t place, uint8_t *bytes, size_t size)
{
    return (fseeko(stream, place, SEEK_SET) == 0 && fread(bytes, size, 1, stream) == 1) ||
           fail("the file is cut short");
}

static const char *wrongly_decoded(unsigned tag, unsigned value)
{
    if (tag == COMPRESSION && (value == OLD_JPEG || value == JPEG))
        return "JPEG compression";
    if (tag == COLOURS && value == YCBCR)
        return "YCbCr colours";
    if (tag == SAMPLE_FORMAT && value != UNSIGNED)
        return "signed or floating-point samples";
    return tag == TILE_WIDTH ? "tiles" : NULL;
}

static bool read_entry(FILE *stream, off_t place, ExifByteOrder order, int *orientation)
{
    uint8_t entry[ENTRY_BYTES], *value = entry + VALUE;
    if (!read_at(stream, place, entry, sizeof entry))
        return false;
    unsigned tag = exif_get_short(entry + TAG, order);
    bool is_short = exif_get_short(entry + TYPE, order) == EXIF_FORMAT_SHORT;
    if (is_short && exif_get_long(entry + COUNT, order) > 2 &&
        !read_at(stream, exif_get_long(value, order), value, sizeof(ExifShort)))
        return false;
    unsigned first = is_short ? exif_get_short(value, order) : exif_get_long(value, order);
    if (tag == ORIENTATION)
        *orientation = (int)first;
    const char *kind = wrongly_decoded(tag, first);
    return !kind || fail("ffmpeg does not read a TIFF with %s: save it as PNG", kind);
}

bool read_tiff_tags(FILE *stream, int *orientation)
{
    uint8_t header[8], count[2];
    if (!read_at(stream, 0, header, sizeof header))
        return false;
    ExifByteOrder order = *header == 'I' ? EXIF_BYTE_ORDER_INTEL : EXIF_BYTE_ORDER_MOTOROLA;
    off_t directory = exif_get_long(header + 4, order);
    bool ok = read_at(stream, directory, count, sizeof count);
    for (off_t i = 0; ok && i < exif_get_short(count, order); i++)
        ok = read_entry(stream, directory + (off_t)sizeof count + i * ENTRY_BYTES, order,
                        orientation);
    return ok;
}

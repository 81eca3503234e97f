/* The mask is read column by column, as runs of zeros and of ones in turn, starting with zeros.
 * From the fourth on, a run is stored as its difference from the last run of its kind. Each number
 * is cut into groups of five bits, lowest first; a group becomes the character '0' + its value,
 * plus 32 if another follows. The top bit of the last group is the sign. */
#include "tools/formats/rle.h"

#include <stdlib.h>

#include "tools/cli/message.h"

typedef struct {
    char *text;
    size_t length, runs;
    int64_t earlier[2]; /* the last run of zeros, and of ones */
    int64_t end;        /* of the runs so far */
} Encoder;

static void end_run(Encoder *encoder, int64_t position)
{
    enum { GROUP = 32 };
    int64_t run = position - encoder->end, *earlier = &encoder->earlier[encoder->runs % 2];
    int64_t number = encoder->runs > 2 ? run - *earlier : run;
    for (bool more = true; more;) {
        int64_t group = (number % GROUP + GROUP) % GROUP;
        number = (number - group) / GROUP;
        more = number != (group >= GROUP / 2 ? -1 : 0);
        *APPEND(encoder->text, encoder->length) = (char)('0' + group + (more ? GROUP : 0));
    }
    *earlier = run;
    encoder->end = position;
    encoder->runs++;
}

static json_t *encode(const karat_mask *mask, int64_t width, int64_t height)
{
    Encoder encoder = {0};
    /* Zeros follow each column of the window, unless it is as high as the photo. */
    int rows = mask->height + (mask->height < height);
    int64_t position = 0;
    for (int x = 0; x < mask->width; x++)
        for (int y = 0; y < rows; y++) {
            bool is_set = y < mask->height && mask->pixels[(size_t)y * mask->width + x];
            position = (mask->left + x) * height + mask->top + y;
            if (is_set != (encoder.runs % 2 == 1))
                end_run(&encoder, position);
        }
    if (encoder.runs % 2 == 1)
        end_run(&encoder, position + 1);
    if (encoder.end < width * height)
        end_run(&encoder, width * height);
    json_t *rle = json_pack("{s[II] ss%}", "size", (json_int_t)height, (json_int_t)width, "counts",
                            encoder.text, encoder.length);
    free(encoder.text);
    return rle;
}

bool add_rle(json_t *object, const char *key, karat_vision *vision, size_t index,
             const karat_image *photo)
{
    const karat_mask *mask;
    if (!check(karat_vision_mask(vision, index, &mask)))
        return false;
    if (mask)
        json_object_set_new(object, key, encode(mask, photo->width, photo->height));
    return true;
}

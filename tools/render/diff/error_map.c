/* The scores of the faulty tensor as pictures: one of its last two axes, and a strip along each
 * other axis. A cell shows the worst of the elements that fall in it. */
#include <inttypes.h>
#include <math.h>
#include <nettle/base64.h>
#include <stdlib.h>

#include "tools/cli/message.h"
#include "tools/render/codecs.h"
#include "tools/render/diff/figures.h"
#include "tools/render/draw.h"

enum { MOST_CELLS = 400, SHOWN_SIDE = 400, THINNEST = 28, NO_AXIS = -1 };

/* One side of a picture. */
typedef struct {
    int axis;
    int64_t length, stride;
    int cells;
} Side;

static Side side_of(const karat_tensor *scores, int axis)
{
    Side side = {axis, 1, 1, 1};
    if (axis == NO_AXIS)
        return side;
    side.length = karat_tensor_dims(scores)[axis];
    for (int later = axis + 1; later < karat_tensor_rank(scores); later++)
        side.stride *= karat_tensor_dims(scores)[later];
    side.cells = side.length < MOST_CELLS ? (int)side.length : MOST_CELLS;
    return side;
}

static size_t cell_of(Side side, int64_t index)
{
    return (size_t)(index / side.stride % side.length * side.cells / side.length);
}

/* Pale blue to blue up to the limit. Beyond it orange, turning dark red towards the worst. */
static Colour colour_of(double score, double limit, double worst)
{
    static const Colour ends[2][2] = {{{240, 245, 250}, {120, 165, 215}},
                                      {{255, 170, 50}, {140, 0, 20}}};
    bool over = score > limit;
    double share = over ? log(score / limit) / log(worst / limit) : score / limit;
    share = share >= 0 && share < 1 ? share : 1;
    Colour from = ends[over][0], to = ends[over][1];
    return (Colour){(uint8_t)(from.red + share * (to.red - from.red)),
                    (uint8_t)(from.green + share * (to.green - from.green)),
                    (uint8_t)(from.blue + share * (to.blue - from.blue))};
}

static Image paint(const karat_tensor *scores, double limit, Side rows, Side columns)
{
    size_t count = (size_t)rows.cells * (size_t)columns.cells;
    float *cells = allocate(count, sizeof *cells), worst = 0;
    const float *values = karat_tensor_data(scores);
    for (int64_t i = 0, end = karat_tensor_count(scores); i < end; i++) {
        float *cell = &cells[cell_of(rows, i) * (size_t)columns.cells + cell_of(columns, i)];
        *cell = fmaxf(*cell, values[i]);
        worst = isfinite(values[i]) ? fmaxf(worst, values[i]) : worst;
    }
    Image image = {allocate(count, 3), columns.cells, rows.cells};
    for (size_t i = 0; i < count; i++)
        blend_pixel(&image, (int)i % image.width, (int)i / image.width,
                    colour_of(cells[i], limit, worst), 1);
    free(cells);
    return image;
}

static bool write_png_in_base64(FILE *page, const Image *image)
{
    char *png = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&png, &size);
    bool ok = stream ? encode_png(stream, image) : fail("out of memory");
    if (stream)
        fclose(stream);
    if (ok) {
        char *text = allocate(BASE64_ENCODE_RAW_LENGTH(size) + 1, 1);
        base64_encode_raw(text, size, (const uint8_t *)png);
        fputs(text, page);
        free(text);
    }
    free(png);
    return ok;
}

static void write_side(FILE *page, const karat_tensor *scores, Side side, const char *direction)
{
    static const char *const image_axes[] = {"image", "channel", "row", "column"};
    if (side.axis == NO_AXIS)
        return;
    if (karat_tensor_rank(scores) == 4)
        fputs(image_axes[side.axis], page);
    else
        fprintf(page, "axis %d:", side.axis);
    fprintf(page, " 0 to %" PRId64 " %s ", side.length - 1, direction);
}

static bool write_picture(FILE *page, const karat_tensor *scores, double limit, Side rows,
                          Side columns)
{
    int longer = rows.cells > columns.cells ? rows.cells : columns.cells;
    int width = SHOWN_SIDE * columns.cells / longer, height = SHOWN_SIDE * rows.cells / longer;
    fprintf(page, "<figure><img alt='error map' width=%d height=%d src='data:image/png;base64,",
            width > THINNEST ? width : THINNEST,
            height > THINNEST && rows.axis != NO_AXIS ? height : THINNEST);
    Image image = paint(scores, limit, rows, columns);
    bool ok = write_png_in_base64(page, &image);
    free(image.pixels);
    fputs("'><figcaption>", page);
    write_side(page, scores, rows, "&darr;");
    write_side(page, scores, columns, "&rarr;");
    fputs("</figcaption></figure>\n", page);
    return ok;
}

bool write_error_map(FILE *page, const karat_tensor *scores, double limit)
{
    int axes[KARAT_MAX_RANK + 2] = {NO_AXIS, NO_AXIS}, count = 2;
    for (int axis = 0; axis < karat_tensor_rank(scores); axis++)
        if (karat_tensor_dims(scores)[axis] > 1)
            axes[count++] = axis;

    fputs("<div id=map>\n", page);
    bool ok = write_picture(page, scores, limit, side_of(scores, axes[count - 2]),
                            side_of(scores, axes[count - 1]));
    fputs("<div>\n", page);
    for (int i = 2; ok && i < count - 2; i++)
        ok = write_picture(page, scores, limit, side_of(scores, NO_AXIS), side_of(scores, axes[i]));
    fputs("</div></div>\n", page);
    return ok;
}

#include "tools/render/tags.h"

#include <math.h>
#include <stdlib.h>

#include "tools/cli/text.h"
#include "tools/render/font.h"

static const Colour INK = {15, 15, 20};

typedef struct {
    Rectangle *items;
    size_t count;
} Places;

static bool is_free(const Places *taken, Rectangle place)
{
    for (size_t i = 0; i < taken->count; i++) {
        const Rectangle *other = &taken->items[i];
        if (place.left < other->right && other->left < place.right && place.top < other->bottom &&
            other->top < place.bottom)
            return false;
    }
    return true;
}

/* Just above the box, or else as high inside it as there is room. */
static bool find_place(const Image *image, const Places *taken, karat_box box, int width,
                       int height, Rectangle *place)
{
    int left = (int)fmax(0, fmin(roundf(box.left), image->width - width));
    int top = (int)roundf(box.top);
    for (int y = top < height ? top : top - height; y == top || (float)(y + height) <= box.bottom;
         y += height) {
        *place = (Rectangle){left, y, left + width, y + height};
        if (is_free(taken, *place))
            return true;
    }
    return false;
}

static void draw_tag(Image *image, Font *font, const karat_finding *finding, karat_box box,
                     Places *taken)
{
    int size = text_height(image), margin = size / 4, height = size + margin;
    char *text = format_text("%s %.2f", finding->label, finding->score);
    const char *shown = text;
    int width = font_write(font, shown, NULL, 0, 0, INK) + 2 * margin;
    if (width > image->width) {
        shown = finding->label;
        width = font_write(font, shown, NULL, 0, 0, INK) + 2 * margin;
    }
    Rectangle place;
    if (find_place(image, taken, box, width, height, &place)) {
        *APPEND(taken->items, taken->count) = place;
        fill_rectangle(image, place, palette_colour(finding->class_index));
        font_write(font, shown, image, place.left + margin, place.bottom - margin - size / 20, INK);
    }
    free(text);
}

/* An oriented box does not reach the corners of the upright one, so its tag starts at its top. */
static karat_box box_for_tag(const karat_vision *vision, size_t index)
{
    karat_box box = karat_vision_finding(vision, index)->box;
    const karat_oriented_box *oriented = karat_vision_oriented_box(vision, index);
    if (!oriented)
        return box;
    const float *top = oriented->corners[0];
    for (int i = 1; i < 4; i++)
        if (oriented->corners[i][1] < top[1] ||
            (oriented->corners[i][1] == top[1] && oriented->corners[i][0] < top[0]))
            top = oriented->corners[i];
    box.left = fminf(fmaxf(top[0], box.left), box.right);
    return box;
}

bool draw_tags(Image *image, const karat_vision *vision)
{
    Font *font;
    Places taken = {0};
    bool ok = font_open(text_height(image), &font);
    for (size_t i = 0; ok && karat_vision_finding(vision, i); i++)
        draw_tag(image, font, karat_vision_finding(vision, i), box_for_tag(vision, i), &taken);
    free(taken.items);
    font_close(font);
    return ok;
}

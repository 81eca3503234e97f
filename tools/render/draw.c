#include "tools/render/draw.h"

#include <math.h>

#include "tools/cli/text.h"

Colour palette_colour(int index)
{
    static const Colour palette[] = {
        {255, 92, 92},   {64, 200, 255},  {255, 200, 40},  {90, 225, 130},
        {215, 140, 255}, {255, 145, 50},  {50, 225, 205},  {255, 130, 200},
        {190, 230, 60},  {140, 165, 255}, {235, 200, 160},
    };
    return palette[(unsigned)index % LENGTH(palette)];
}

static uint8_t mix(uint8_t from, uint8_t to, float share)
{
    return (uint8_t)((float)from + (float)(to - from) * share + 0.5F);
}

static Colour mix_colours(Colour from, Colour to, float share)
{
    return (Colour){mix(from.red, to.red, share), mix(from.green, to.green, share),
                    mix(from.blue, to.blue, share)};
}

Colour ramp_colour(float share)
{
    static const Colour stops[] = {{8, 6, 30},    {70, 18, 110},  {150, 38, 110},
                                   {222, 80, 60}, {250, 165, 25}, {252, 250, 170}};
    const int spans = LENGTH(stops) - 1;
    float position = fminf(fmaxf(share, 0), 1) * (float)spans;
    int span = position < (float)spans ? (int)position : spans - 1;
    return mix_colours(stops[span], stops[span + 1], position - (float)span);
}

static double typical_side(const Image *image)
{
    return sqrt((double)image->width * image->height);
}

int line_width(const Image *image)
{
    return (int)fmax(1, round(typical_side(image) / 200));
}

int text_height(const Image *image)
{
    return (int)fmax(10, round(typical_side(image) / 32));
}

void blend_pixel(Image *image, int x, int y, Colour colour, float opacity)
{
    if (x < 0 || x >= image->width || y < 0 || y >= image->height)
        return;
    uint8_t *pixel = image->pixels + 3 * ((size_t)y * image->width + x);
    pixel[0] = mix(pixel[0], colour.red, opacity);
    pixel[1] = mix(pixel[1], colour.green, opacity);
    pixel[2] = mix(pixel[2], colour.blue, opacity);
}

static int clamp(double value, int most)
{
    return (int)fmin(fmax(value, 0), most);
}

void fill_rectangle(Image *image, Rectangle area, Colour colour)
{
    int right = clamp(area.right, image->width), bottom = clamp(area.bottom, image->height);
    for (int y = clamp(area.top, image->height); y < bottom; y++)
        for (int x = clamp(area.left, image->width); x < right; x++)
            blend_pixel(image, x, y, colour, 1);
}

void draw_box(Image *image, karat_box box, Colour colour)
{
    int left = clamp(roundf(box.left), image->width),
        right = clamp(roundf(box.right), image->width);
    int top = clamp(roundf(box.top), image->height),
        bottom = clamp(roundf(box.bottom), image->height);
    int width = line_width(image);
    fill_rectangle(image, (Rectangle){left, top, right, top + width}, colour);
    fill_rectangle(image, (Rectangle){left, bottom - width, right, bottom}, colour);
    fill_rectangle(image, (Rectangle){left, top, left + width, bottom}, colour);
    fill_rectangle(image, (Rectangle){right - width, top, right, bottom}, colour);
}

void draw_line(Image *image, karat_keypoint from, karat_keypoint to, float radius, Colour colour)
{
    float dx = to.x - from.x, dy = to.y - from.y, length_squared = fmaxf(dx * dx + dy * dy, 1e-6F);
    int left = clamp(fminf(from.x, to.x) - radius - 1, image->width);
    int right = clamp(fmaxf(from.x, to.x) + radius + 2, image->width);
    int top = clamp(fminf(from.y, to.y) - radius - 1, image->height);
    int bottom = clamp(fmaxf(from.y, to.y) + radius + 2, image->height);
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++) {
            /* The distance to the nearest point of the line, which lies `along` its length. */
            float px = (float)x - from.x, py = (float)y - from.y;
            float along = (px * dx + py * dy) / length_squared;
            along = along < 0 ? 0 : along > 1 ? 1 : along;
            px -= along * dx;
            py -= along * dy;
            float covered = radius + 0.5F - sqrtf(px * px + py * py);
            if (covered > 0)
                blend_pixel(image, x, y, colour, fminf(covered, 1));
        }
}

void draw_oriented_box(Image *image, const karat_oriented_box *box, Colour colour)
{
    for (int i = 0; i < 4; i++) {
        const float *from = box->corners[i], *to = box->corners[(i + 1) % 4];
        /* A line's ends are in pixels' centres, half a pixel from their corners. */
        draw_line(image, (karat_keypoint){.x = from[0] - 0.5F, .y = from[1] - 0.5F},
                  (karat_keypoint){.x = to[0] - 0.5F, .y = to[1] - 0.5F},
                  (float)line_width(image) / 2, colour);
    }
}

static bool in_mask(const karat_mask *mask, int x, int y)
{
    return x >= 0 && x < mask->width && y >= 0 && y < mask->height &&
           mask->pixels[(size_t)y * mask->width + x];
}

void draw_mask(Image *image, const karat_mask *mask, Colour colour)
{
    const float tint = 0.45F; /* plain to see, and the object still shows through */
    int edge = (line_width(image) + 1) / 2;
    for (int y = 0; y < mask->height; y++)
        for (int x = 0; x < mask->width; x++) {
            if (!in_mask(mask, x, y))
                continue;
            bool inside = in_mask(mask, x - edge, y) && in_mask(mask, x + edge, y) &&
                          in_mask(mask, x, y - edge) && in_mask(mask, x, y + edge);
            blend_pixel(image, mask->left + x, mask->top + y, colour, inside ? tint : 1);
        }
}

/* Drawing on an image. Whatever falls outside it is left out. */
#ifndef KARAT_TOOLS_RENDER_DRAW_H
#define KARAT_TOOLS_RENDER_DRAW_H

#include "tools/render/image.h"

typedef struct {
    uint8_t red, green, blue;
} Colour;

/* `right` and `bottom` are just outside. */
typedef struct {
    int left, top, right, bottom;
} Rectangle;

/* Bright colours, of which neighbours are easy to tell apart. */
Colour palette_colour(int index);

/* From dark at 0 through purple and orange to pale yellow at 1, growing steadily lighter. */
Colour ramp_colour(float share);

/* Lines and text grow with the image, so that they look the same once it is fitted to a screen. */
int line_width(const Image *image);
int text_height(const Image *image);

void blend_pixel(Image *image, int x, int y, Colour colour, float opacity);
void fill_rectangle(Image *image, Rectangle area, Colour colour);

/* The line runs along the inside of the box. */
void draw_box(Image *image, karat_box box, Colour colour);
void draw_oriented_box(Image *image, const karat_oriented_box *box, Colour colour);

/* Tints the object, and outlines it, so that neighbours of one colour stay apart. */
void draw_mask(Image *image, const karat_mask *mask, Colour colour);

/* With round ends and smooth edges. A line of no length is a disc. */
void draw_line(Image *image, karat_keypoint from, karat_keypoint to, float radius, Colour colour);

#endif

/* Text in the font that is built into the command, through FreeType. */
#ifndef KARAT_TOOLS_RENDER_FONT_H
#define KARAT_TOOLS_RENDER_FONT_H

#include "tools/render/draw.h"

typedef struct Font Font;

/* Call font_close whether or not this succeeds. */
bool font_open(int pixel_height, Font **font);
void font_close(Font *font);

/* Writes `text` from `x` on, standing on row `baseline`, and returns its width. With no image, it
 * only measures. */
int font_write(Font *font, const char *text, Image *image, int x, int baseline, Colour colour);

#endif

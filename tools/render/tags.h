/* Tags: short texts on a coloured ground, laid out so that none hides another. */
#ifndef KARAT_TOOLS_RENDER_TAGS_H
#define KARAT_TOOLS_RENDER_TAGS_H

#include "tools/render/draw.h"

/* Tags each finding with its label and score, in its class's colour, at its box's top left corner.
 * Earlier ones get the better places, and one for which there is no room is left out. */
bool draw_tags(Image *image, const karat_vision *vision);

#endif

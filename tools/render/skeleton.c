#include "tools/render/skeleton.h"

#include <math.h>
#include <string.h>

#include "tools/render/draw.h"

typedef enum { MIDDLE, LEFT, RIGHT } Side;

static const Colour SIDE_COLOURS[] = {{64, 200, 255}, {90, 235, 120}, {255, 145, 50}};
static const Colour WHITE = {255, 255, 255};
static const Colour OUTLINE = {25, 25, 30}; /* shows a limb on a ground of its own colour */

static Side side_of(const char *name)
{
    return strstr(name, "left_") ? LEFT : strstr(name, "right_") ? RIGHT : MIDDLE;
}

/* The points of a face or a hand are too crowded for marks of the full size. */
static float mark_scale(const char *name)
{
    return strstr(name, "face_") || strstr(name, "finger") || strstr(name, "thumb") ? 0.4F : 1;
}

void draw_skeleton(Image *image, const karat_skeleton *skeleton, const karat_keypoint *points,
                   karat_box box, float least_score)
{
    /* Thinner on a small figure, which full lines would cover. */
    float figure = fmaxf(box.right - box.left, box.bottom - box.top);
    float radius = fmaxf(0.6F, fminf(0.8F * (float)line_width(image), figure / 120));
    const char *const *names = skeleton->keypoint_names;

    for (size_t limb = 0; limb < skeleton->limb_count; limb++) {
        int from = skeleton->limbs[2 * limb], to = skeleton->limbs[2 * limb + 1];
        if (points[from].score < least_score || points[to].score < least_score)
            continue;
        Side first = side_of(names[from]), second = side_of(names[to]);
        Side side = first == MIDDLE ? second : second == MIDDLE || second == first ? first : MIDDLE;
        float size = radius * mark_scale(names[to]);
        draw_line(image, points[from], points[to], 1.5F * size, OUTLINE);
        draw_line(image, points[from], points[to], size, SIDE_COLOURS[side]);
    }
    for (size_t i = 0; i < skeleton->keypoint_count; i++) {
        if (points[i].score < least_score)
            continue;
        float size = radius * mark_scale(names[i]);
        draw_line(image, points[i], points[i], 2 * size, WHITE);
        draw_line(image, points[i], points[i], 1.4F * size, SIDE_COLOURS[side_of(names[i])]);
    }
}

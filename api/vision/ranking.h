/* Hands out candidates best first. It is a heap, so that taking a few of many costs little. */
#ifndef KARAT_API_VISION_RANKING_H
#define KARAT_API_VISION_RANKING_H

#include "api/karat.h"

typedef struct {
    float score;
    int index; /* of equal scores, the lowest index comes first */
} Ranked;

typedef struct {
    Ranked *items;
    size_t count;
} Ranking;

/* Rearranges `items`, none of whose scores is NaN. */
Ranking ranking_create(Ranked *items, size_t count);

/* Removes the best item. There must be one. */
Ranked ranking_take(Ranking *ranking);

#endif

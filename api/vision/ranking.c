#include "api/vision/ranking.h"

#include <stdbool.h>

static bool is_better(Ranked a, Ranked b)
{
    return a.score > b.score || (a.score == b.score && a.index < b.index);
}

/* Puts `item` at `position` or below it, so that each parent is better than its two children. */
static void sink(Ranking *ranking, size_t position, Ranked item)
{
    Ranked *items = ranking->items;
    for (size_t child; (child = 2 * position + 1) < ranking->count; position = child) {
        child += child + 1 < ranking->count && is_better(items[child + 1], items[child]);
        if (!is_better(items[child], item))
            break;
        items[position] = items[child];
    }
    items[position] = item;
}

Ranking ranking_create(Ranked *items, size_t count)
{
    Ranking ranking = {items, count};
    for (size_t position = count / 2; position-- > 0;)
        sink(&ranking, position, items[position]);
    return ranking;
}

Ranked ranking_take(Ranking *ranking)
{
    Ranked best = ranking->items[0];
    ranking->count--;
    sink(ranking, 0, ranking->items[ranking->count]);
    return best;
}

/* Non-maximum suppression. Several cells see the same object, and only the surest should speak.
 *
 * Go through the boxes from the best score down, and keep each one unless it overlaps too much with
 * one of its class that was kept before. Overlap is the intersection over the union:
 *
 *     IoU(a, b) = area(a and b) / (area(a) + area(b) - area(a and b))
 *
 * Two 10x10 boxes, one 5 pixels to the right of the other, have an IoU of 50 / 150. */
#include "api/vision/detect/nms.h"

#include "api/vision/ranking.h"
#include "core/tensor.h"

static float smaller(float a, float b)
{
    return a < b ? a : b;
}

static float larger(float a, float b)
{
    return a > b ? a : b;
}

static float area(karat_box box)
{
    return (box.right - box.left) * (box.bottom - box.top);
}

static bool overlap_too_much(karat_box a, karat_box b, float most_overlap)
{
    float width = larger(smaller(a.right, b.right) - larger(a.left, b.left), 0);
    float height = larger(smaller(a.bottom, b.bottom) - larger(a.top, b.top), 0);
    float both = width * height;
    return both > most_overlap * (area(a) + area(b) - both);
}

static bool is_duplicate(const Candidate *candidate, const Candidate *kept, size_t count,
                         Suppression rule)
{
    for (size_t i = 0; i < count; i++)
        if ((rule.agnostic || kept[i].class_index == candidate->class_index) &&
            overlap_too_much(kept[i].box, candidate->box, rule.most_overlap))
            return true;
    return false;
}

Status suppress_duplicates(Pool *pool, Suppression rule, Candidates *found)
{
    size_t most = min_int(rule.top_k, (int64_t)found->count), count = 0;
    Ranked *order;
    Candidate *kept;
    TRY_ALLOCATE(order, pool_allocate(pool, found->count, sizeof *order));
    TRY_ALLOCATE(kept, pool_allocate(pool, most, sizeof *kept));
    for (size_t i = 0; i < found->count; i++)
        order[i] = (Ranked){found->items[i].score, (int)i};

    Ranking ranking = ranking_create(order, found->count);
    while (ranking.count && count < most) {
        const Candidate *candidate = &found->items[ranking_take(&ranking).index];
        if (rule.most_overlap >= 1 || !is_duplicate(candidate, kept, count, rule))
            kept[count++] = *candidate;
    }
    found->items = kept;
    found->count = count;
    return STATUS_OK;
}

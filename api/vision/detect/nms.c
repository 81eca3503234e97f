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

/* Boxes are kept in blocks, an array for each edge, so that one instruction compares several. */
enum { BLOCK = 64 };
typedef struct {
    float left[BLOCK], top[BLOCK], right[BLOCK], bottom[BLOCK];
} Block;

/* The boxes kept of one class. The rest of the last block is zeros, which overlap nothing. */
typedef struct {
    Block *blocks;
    size_t count;
} Rivals;

static bool overlaps_any(karat_box box, const Block *others, float most_overlap)
{
    int found = 0;
    float area = (box.right - box.left) * (box.bottom - box.top);
#pragma omp simd reduction(| : found)
    for (int i = 0; i < BLOCK; i++) {
        float width = smaller(box.right, others->right[i]) - larger(box.left, others->left[i]);
        float height = smaller(box.bottom, others->bottom[i]) - larger(box.top, others->top[i]);
        float both = width * height;
        float other_area =
            (others->right[i] - others->left[i]) * (others->bottom[i] - others->top[i]);
        found |= (width > 0) & (height > 0) & (both > most_overlap * (area + other_area - both));
    }
    return found;
}

static bool is_duplicate(karat_box box, const Rivals *rivals, float most_overlap)
{
    for (size_t block = 0; block * BLOCK < rivals->count; block++)
        if (overlaps_any(box, &rivals->blocks[block], most_overlap))
            return true;
    return false;
}

static Status add_rival(Pool *pool, Rivals *rivals, karat_box box)
{
    size_t block = rivals->count / BLOCK, i = rivals->count % BLOCK;
    if (i == 0) {
        TRY_ALLOCATE(rivals->blocks, pool_grow(pool, rivals->blocks, block, sizeof(Block)));
        rivals->blocks[block] = (Block){0};
    }
    rivals->blocks[block].left[i] = box.left;
    rivals->blocks[block].top[i] = box.top;
    rivals->blocks[block].right[i] = box.right;
    rivals->blocks[block].bottom[i] = box.bottom;
    rivals->count++;
    return STATUS_OK;
}

Status suppress_duplicates(Pool *pool, Suppression rule, Candidates *found)
{
    size_t most = min_int(rule.top_k, (int64_t)found->count), count = 0, class_count = 1;
    Ranked *order;
    TRY_ALLOCATE(order, pool_allocate(pool, found->count, sizeof *order));
    for (size_t i = 0; i < found->count; i++) {
        order[i] = (Ranked){found->items[i].score, (int)i};
        class_count = max_int((int64_t)class_count, found->items[i].class_index + 1);
    }
    Candidate *kept;
    Rivals *by_class;
    TRY_ALLOCATE(kept, pool_allocate(pool, most, sizeof *kept));
    TRY_ALLOCATE(by_class, pool_allocate(pool, class_count, sizeof *by_class));

    Ranking ranking = ranking_create(order, found->count);
    while (ranking.count && count < most) {
        Candidate next = found->items[ranking_take(&ranking).index];
        Rivals *rivals = &by_class[rule.agnostic ? 0 : next.class_index];
        if (rule.most_overlap < 1 && is_duplicate(next.box, rivals, rule.most_overlap))
            continue;
        TRY(add_rival(pool, rivals, next.box));
        kept[count++] = next;
    }
    found->items = kept;
    found->count = count;
    return STATUS_OK;
}

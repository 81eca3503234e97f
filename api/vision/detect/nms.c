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

static inline float iou(karat_box a, karat_box b)
{
    float left = a.left > b.left ? a.left : b.left, right = a.right < b.right ? a.right : b.right;
    float top = a.top > b.top ? a.top : b.top, bottom = a.bottom < b.bottom ? a.bottom : b.bottom;
    float both = (right > left ? right - left : 0) * (bottom > top ? bottom - top : 0);
    float area_a = (a.right - a.left) * (a.bottom - a.top);
    float area_b = (b.right - b.left) * (b.bottom - b.top);
    return both / (area_a + area_b - both);
}

/* boxes is (count), best first. Moves those that stay to the front, and returns their number. */
static size_t non_max_suppression(Candidate *boxes, size_t count, Suppression rule)
{
    size_t kept = 0;
    for (size_t i = 0; i < count && kept < rule.top_k; i++) {
        bool is_duplicate = false;
        for (size_t j = 0; j < kept; j++)
            if (rule.agnostic || boxes[j].class_index == boxes[i].class_index)
                is_duplicate |= iou(boxes[i].box, boxes[j].box) > rule.iou_threshold;
        if (!is_duplicate)
            boxes[kept++] = boxes[i];
    }
    return kept;
}

/* ---- The same for the thousands of candidates that a low score threshold lets through */

/* Kept boxes lie in blocks, an array for each edge, so that one instruction compares several. A
 * block of this size takes 1 KB, and is long enough to pay for setting up the vector loop. */
enum { BLOCK = 64 };
typedef struct {
    float left[BLOCK], top[BLOCK], right[BLOCK], bottom[BLOCK];
} Block;

/* The boxes kept of one class. The rest of the last block is zeros, which overlap nothing. */
typedef struct {
    Block *blocks;
    size_t count;
} KeptBoxes;

static bool overlaps_any(karat_box box, const KeptBoxes *kept, float iou_threshold)
{
    int found = 0;
    for (size_t block = 0; !found && block * BLOCK < kept->count; block++) {
        const Block *b = &kept->blocks[block];
#pragma omp simd reduction(| : found)
        for (int i = 0; i < BLOCK; i++)
            found |= iou(box, (karat_box){b->left[i], b->top[i], b->right[i], b->bottom[i]}) >
                     iou_threshold;
    }
    return found;
}

static Status keep_box(Pool *pool, KeptBoxes *kept, karat_box box)
{
    size_t block = kept->count / BLOCK, i = kept->count % BLOCK;
    if (i == 0) {
        TRY_ALLOCATE(kept->blocks, pool_grow(pool, kept->blocks, block, sizeof(Block)));
        kept->blocks[block] = (Block){0};
    }
    kept->blocks[block].left[i] = box.left;
    kept->blocks[block].top[i] = box.top;
    kept->blocks[block].right[i] = box.right;
    kept->blocks[block].bottom[i] = box.bottom;
    kept->count++;
    return STATUS_OK;
}

/* Takes up to `count` candidates from the ranking, and so sorts no more of them than it needs. */
static Status suppress_many(Suppression rule, Ranking *ranking, size_t count, Candidates *found)
{
    int64_t classes = 1;
    for (size_t i = 0; i < found->count; i++)
        classes = max_int(classes, found->items[i].class_index + 1);
    const Candidate *all = found->items;
    size_t most = count < rule.top_k ? count : rule.top_k;
    KeptBoxes *by_class;
    TRY_ALLOCATE(by_class, pool_allocate(found->pool, classes, sizeof *by_class));
    TRY_ALLOCATE(found->items, pool_allocate(found->pool, most, sizeof *all));

    found->count = 0;
    for (size_t i = 0; i < count && found->count < most; i++) {
        Candidate next = all[ranking_take(ranking).index];
        KeptBoxes *kept = &by_class[rule.agnostic ? 0 : next.class_index];
        if (rule.iou_threshold < 1 && overlaps_any(next.box, kept, rule.iou_threshold))
            continue;
        TRY(keep_box(found->pool, kept, next.box));
        found->items[found->count++] = next;
    }
    return STATUS_OK;
}

Status suppress_duplicates(Suppression rule, Candidates *found)
{
    Ranked *order;
    TRY_ALLOCATE(order, pool_allocate(found->pool, found->count, sizeof *order));
    for (size_t i = 0; i < found->count; i++)
        order[i] = (Ranked){found->items[i].score, (int)i};
    Ranking ranking = ranking_create(order, found->count);
    size_t count = found->count < rule.max_candidates ? found->count : rule.max_candidates;
    if (count > BLOCK && !rule.rotated)
        return suppress_many(rule, &ranking, count, found);

    const Candidate *all = found->items;
    TRY_ALLOCATE(found->items, pool_allocate(found->pool, count, sizeof *all));
    for (found->count = 0; found->count < count; found->count++)
        found->items[found->count] = all[ranking_take(&ranking).index];
    if (rule.rotated)
        return suppress_rotated(rule, found);
    found->count = non_max_suppression(found->items, count, rule);
    return STATUS_OK;
}

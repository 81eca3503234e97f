/* NMS for oriented boxes, as Ultralytics does it. It differs from nms.c in two ways.
 *
 * Overlap is the ProbIoU (Llerena et al., 2021). A box stands for the Gaussian that has its centre
 * as the mean, and the covariance of points spread evenly over it. For two of those, with d the
 * difference of their means and S the mean of their covariances, Bhattacharyya's distance is
 *
 *     B       = d' inverse(S) d / 8  +  ln(det S / sqrt(det S1 * det S2)) / 2
 *     ProbIoU = 1 - sqrt(1 - exp(-B))
 *
 * And any better box drops one that it overlaps, even if it was itself dropped (Fast NMS). */
#include "api/vision/detect/nms.h"

typedef struct {
    double x, y;       /* the mean */
    double xx, yy, xy; /* the covariance */
    int class_index;
} Gaussian;

static double prob_iou(const Gaussian *a, const Gaussian *b)
{
    double dx = a->x - b->x, dy = a->y - b->y;
    double xx = (a->xx + b->xx) / 2, yy = (a->yy + b->yy) / 2, xy = (a->xy + b->xy) / 2;
    double det = xx * yy - xy * xy;
    double det_a = a->xx * a->yy - a->xy * a->xy, det_b = b->xx * b->yy - b->xy * b->xy;
    if (!(det_a > 0 && det_b > 0)) /* a box with no area overlaps nothing */
        return 0;
    double distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / det / 8 +
                      log(det / sqrt(det_a * det_b)) / 2;
    return 1 - sqrt(1 - exp(-fmax(distance, 0)));
}

/* Points spread evenly over a length L have a variance of L^2 / 12. */
static Gaussian gaussian_of(const Candidate *candidate)
{
    karat_box box = candidate->box;
    double width = box.right - box.left, height = box.bottom - box.top;
    double along = width * width / 12, across = height * height / 12;
    double c = cosf(candidate->angle), s = sinf(candidate->angle);
    return (Gaussian){.x = box.left + width / 2,
                      .y = box.top + height / 2,
                      .xx = along * c * c + across * s * s,
                      .yy = along * s * s + across * c * c,
                      .xy = (along - across) * c * s,
                      .class_index = candidate->class_index};
}

Status suppress_rotated(Suppression rule, Candidates *found)
{
    Gaussian *better;
    TRY_ALLOCATE(better, pool_allocate(found->pool, found->count, sizeof *better));
    size_t kept = 0;
    for (size_t i = 0; i < found->count && kept < rule.top_k; i++) {
        better[i] = gaussian_of(&found->items[i]);
        bool is_duplicate = false;
        for (size_t j = 0; j < i && !is_duplicate && rule.iou_threshold < 1; j++)
            if (rule.agnostic || better[j].class_index == better[i].class_index)
                is_duplicate = prob_iou(&better[i], &better[j]) > rule.iou_threshold;
        if (!is_duplicate)
            found->items[kept++] = found->items[i];
    }
    found->count = kept;
    return STATUS_OK;
}

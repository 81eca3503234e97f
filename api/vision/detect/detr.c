/* The DETR head (Carion et al., 2020): no grids, no anchors and no NMS.
 *
 * Each of a hundred learnt queries predicts one box. Training gives each object to exactly one
 * query, so there are no duplicates, and the other queries answer with one more class, "no object":
 *
 *     centre x, centre y, width, height = box[0], box[1], box[2], box[3]    fractions of the input
 *     score = exp(logit[class]) / sum over j of exp(logit[j])               j includes "no object"
 *
 * With two classes, the logits (ln 6, 0, 0) give the first class 6 / 8. */
#include "api/vision/detect/heads.h"

/* logits is (queries, classes + 1), with "no object" last; boxes is (queries, 4). */
void decode_detr(const float *logits, const float *boxes, int64_t queries, int classes,
                 Candidates *found)
{
    for (int64_t query = 0; query < queries; query++) {
        const float *logit = logits + query * (classes + 1), *b = boxes + query * BOX_NUMBERS;

        /* Shifting by the maximum leaves the quotient alone and keeps exp from overflowing. */
        float largest = logit[classes], total = 0;
        int best = 0;
        for (int i = 0; i < classes; i++) {
            largest = fmaxf(largest, logit[i]);
            best = logit[i] > logit[best] ? i : best;
        }
        for (int i = 0; i <= classes; i++)
            total += expf(logit[i] - largest);

        karat_box box = box_around(b[CENTRE_X], b[CENTRE_Y], b[WIDTH], b[HEIGHT]);
        for (int i = 0; i < classes; i++)
            if (i == best || found->multi_label)
                propose(found, (Candidate){.box = box,
                                           .score = expf(logit[i] - largest) / total,
                                           .class_index = i,
                                           .row = query});
    }
}

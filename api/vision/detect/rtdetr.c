/* The head of RT-DETR (Zhao et al., 2023) and of Deformable DETR: DETR's queries, with a score of
 * its own for each class, and so with no class for "no object".
 *
 *     centre x, centre y, width, height = box[0], box[1], box[2], box[3]    fractions of the input
 *     score                             = sigmoid(logit[class])
 *
 * The answer is the best pairs of a query and a class, with no NMS. On a 200x100 photo, which is
 * stretched over the input, the box (0.3, 0.3, 0.4, 0.5) runs from (20, 5) to (100, 55). */
#include "api/vision/detect/heads.h"

/* logits is (queries, classes); boxes is (queries, 4). */
void decode_rtdetr(const float *logits, const float *boxes, int64_t queries, int classes,
                   Candidates *found)
{
    for (int64_t query = 0; query < queries; query++) {
        const float *b = boxes + query * BOX_NUMBERS;
        propose_classes(found, box_around(b[CENTRE_X], b[CENTRE_Y], b[WIDTH], b[HEIGHT]), query,
                        (Scores){.values = logits + query * classes,
                                 .classes = classes,
                                 .step = 1,
                                 .objectness = 1,
                                 .are_logits = true});
    }
}

/* For models that have applied the sigmoid, or DETR's softmax, themselves. The boxes and the scores
 * may be parts of one tensor, hence the steps from one query to the next. */
void read_scored_queries(const float *scores, int score_step, const float *boxes, int box_step,
                         int64_t queries, int classes, Candidates *found)
{
    for (int64_t query = 0; query < queries; query++, scores += score_step, boxes += box_step)
        propose_classes(
            found, box_around(boxes[CENTRE_X], boxes[CENTRE_Y], boxes[WIDTH], boxes[HEIGHT]), query,
            (Scores){.values = scores, .classes = classes, .step = 1, .objectness = 1});
}

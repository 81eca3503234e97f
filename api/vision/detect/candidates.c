/* From a box and its class scores to candidates for NMS. */
#include "api/vision/detect/heads.h"

void propose(Candidates *found, Candidate candidate)
{
    if (!(candidate.score > found->score_threshold) || found->out_of_memory)
        return;
    Candidate *items = pool_grow(found->pool, found->items, found->count, sizeof *items);
    found->out_of_memory = !items;
    if (items) {
        found->items = items;
        items[found->count++] = candidate;
    }
}

static float class_score(Scores scores, int class_index)
{
    float value = scores.values[class_index * scores.step];
    return scores.objectness * (scores.are_logits ? sigmoid(value) : value);
}

/* The sigmoid keeps order, so the best class is the same before it and after. */
static int best_class(Scores scores)
{
    int best = 0;
    float largest = scores.values[0];
    for (int i = 1; i < scores.classes; i++)
        if (scores.values[i * scores.step] > largest) {
            largest = scores.values[i * scores.step];
            best = i;
        }
    return best;
}

void propose_classes(Candidates *found, karat_box box, int64_t row, Scores scores)
{
    int first = found->multi_label ? 0 : best_class(scores);
    int end = found->multi_label ? scores.classes : first + 1;
    for (int i = first; i < end; i++) {
        float score = class_score(scores, i);
        if (score > found->score_threshold)
            propose(found, (Candidate){.box = box, .score = score, .class_index = i, .row = row});
    }
}

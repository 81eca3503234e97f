/* In each image, a category's predictions go from the best score down, and each takes the free
 * object that it overlaps most, if their IoU reaches a threshold. It is then a hit, and otherwise a
 * false alarm. Over all images, ranked by score, the first k predictions have
 *
 *     precision = hits / k        recall = hits / objects
 *
 * AP is the mean, over the recalls 0, 0.01 ... 1, of the best precision at that recall or beyond.
 * AR is the recall of all predictions. Both are averaged over the thresholds 0.5, 0.55 ... 0.95.
 *
 * A crowd, or an object outside the range of areas being measured, need not be found, and a
 * prediction that takes one counts neither way. */
#include "tools/model/average_precision.h"

#include <math.h>
#include <stdlib.h>

enum {
    THRESHOLDS = 10,
    THRESHOLD_50 = 0, /* the places of 0.5 and 0.75 among them */
    THRESHOLD_75 = 5,
    RECALL_STEPS = 100,
    MOST_PREDICTIONS = 100 /* of one category in one image */
};

/* In square pixels. Both ends belong to a range. */
static const struct {
    double least, most;
} AREAS[AREA_RANGES] = {[AREA_ALL] = {0, 1e10},
                        [AREA_SMALL] = {0, 32 * 32},
                        [AREA_MEDIUM] = {32 * 32, 96 * 96},
                        [AREA_LARGE] = {96 * 96, 1e10}};

/* What became of one prediction, with a bit for each threshold. */
typedef struct Outcome {
    double score;
    uint32_t image, rank; /* the latter within its image and category */
    uint16_t hit[AREA_RANGES], false_alarm[AREA_RANGES];
} Outcome;

/* Computed as NumPy's linspace does, since an IoU can be exactly a threshold. */
static double threshold_at(int index)
{
    return index == THRESHOLDS - 1 ? 0.95 : index * ((0.95 - 0.5) / (THRESHOLDS - 1)) + 0.5;
}

static bool in_range(double area, int range)
{
    return area >= AREAS[range].least && area <= AREAS[range].most;
}

static bool counts(const Object *object, int range)
{
    return !object->is_crowd && in_range(object->area, range);
}

/* For a crowd, it is the share of the prediction that lies within it. */
static double overlap(CocoBox a, const Object *object)
{
    CocoBox b = object->box;
    double width = fmin(a.left + a.width, b.left + b.width) - fmax(a.left, b.left);
    double height = fmin(a.top + a.height, b.top + b.height) - fmax(a.top, b.top);
    if (width <= 0 || height <= 0)
        return 0;
    double both = width * height, own = a.width * a.height;
    return both / (object->is_crowd ? own : own + b.width * b.height - both);
}

/* ---- One image */

typedef struct {
    const Object *object;
    double overlap;              /* with the prediction in hand */
    uint16_t taken[AREA_RANGES]; /* a bit for each threshold */
} Target;

/* An object that counts is preferred to any that does not. A crowd can be taken many times. */
static Target *best_target(Target *targets, size_t count, int range, int threshold)
{
    Target *best = NULL;
    for (Target *each = targets; each < targets + count; each++) {
        if (each->overlap < threshold_at(threshold) ||
            (each->taken[range] >> threshold & 1 && !each->object->is_crowd))
            continue;
        bool this_counts = counts(each->object, range);
        if (!best || (this_counts == counts(best->object, range) ? each->overlap >= best->overlap
                                                                 : this_counts))
            best = each;
    }
    return best;
}

static void judge(const Prediction *prediction, Target *targets, size_t count, Outcome *outcome)
{
    for (size_t i = 0; i < count; i++)
        targets[i].overlap = overlap(prediction->box, targets[i].object);
    for (int range = 0; range < AREA_RANGES; range++)
        for (int threshold = 0; threshold < THRESHOLDS; threshold++) {
            uint16_t bit = 1 << threshold;
            Target *target = best_target(targets, count, range, threshold);
            if (target)
                target->taken[range] |= bit;
            if (target && counts(target->object, range))
                outcome->hit[range] |= bit;
            if (!target && in_range(prediction->box.width * prediction->box.height, range))
                outcome->false_alarm[range] |= bit;
        }
}

void tally_image(Tally *tallies, size_t category_count, size_t order, Objects objects,
                 const Prediction *predictions, size_t prediction_count)
{
    Target *targets = allocate(objects.count + 1, sizeof *targets);
    for (size_t category = 0; category < category_count; category++) {
        Tally *tally = &tallies[category];
        size_t count = 0;
        for (size_t i = 0; i < objects.count; i++) {
            if (objects.items[i].category != category)
                continue;
            targets[count++] = (Target){.object = &objects.items[i]};
            for (int range = 0; range < AREA_RANGES; range++)
                tally->objects[range] += counts(&objects.items[i], range);
        }
        uint32_t rank = 0;
        for (size_t i = 0; i < prediction_count && rank < MOST_PREDICTIONS; i++) {
            if (predictions[i].category != category)
                continue;
            Outcome *outcome = APPEND(tally->outcomes, tally->outcome_count);
            *outcome =
                (Outcome){.score = predictions[i].score, .image = (uint32_t)order, .rank = rank++};
            judge(&predictions[i], targets, count, outcome);
        }
    }
    free(targets);
}

/* ---- All images */

static int best_first(const void *one, const void *other)
{
    const Outcome *a = one, *b = other;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->image != b->image)
        return a->image < b->image ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static double average_precision(const Tally *tally, int range, int threshold)
{
    /* First the best precision among the points whose recall passes each step and not the next. */
    double best[RECALL_STEPS + 1] = {0}, hits = 0, false_alarms = 0;
    int step = 0;
    for (size_t i = 0; i < tally->outcome_count; i++) {
        false_alarms += tally->outcomes[i].false_alarm[range] >> threshold & 1;
        if (!(tally->outcomes[i].hit[range] >> threshold & 1))
            continue;
        hits++;
        while (step < RECALL_STEPS &&
               hits / (double)tally->objects[range] >= (step + 1) * (1.0 / RECALL_STEPS))
            step++;
        best[step] = fmax(best[step], hits / (hits + false_alarms));
    }
    double total = 0, beyond = 0;
    for (step = RECALL_STEPS; step >= 0; step--) {
        beyond = fmax(beyond, best[step]);
        total += beyond;
    }
    return tally->objects[range] ? total / (RECALL_STEPS + 1) : NAN;
}

static double over_thresholds(const Tally *tally, int range)
{
    double total = 0;
    for (int threshold = 0; threshold < THRESHOLDS; threshold++)
        total += average_precision(tally, range, threshold);
    return total / THRESHOLDS;
}

static double average_recall(const Tally *tally, int range, uint32_t most_predictions)
{
    double hits = 0;
    for (size_t i = 0; i < tally->outcome_count; i++)
        if (tally->outcomes[i].rank < most_predictions)
            hits += __builtin_popcount(tally->outcomes[i].hit[range]);
    return tally->objects[range] ? hits / THRESHOLDS / (double)tally->objects[range] : NAN;
}

static Metrics measure(Tally *tally)
{
    if (tally->outcome_count)
        qsort(tally->outcomes, tally->outcome_count, sizeof(Outcome), best_first);
    return (Metrics){{
        [AP] = over_thresholds(tally, AREA_ALL),
        [AP_50] = average_precision(tally, AREA_ALL, THRESHOLD_50),
        [AP_75] = average_precision(tally, AREA_ALL, THRESHOLD_75),
        [AP_SMALL] = over_thresholds(tally, AREA_SMALL),
        [AP_MEDIUM] = over_thresholds(tally, AREA_MEDIUM),
        [AP_LARGE] = over_thresholds(tally, AREA_LARGE),
        [AR_1] = average_recall(tally, AREA_ALL, 1),
        [AR_10] = average_recall(tally, AREA_ALL, 10),
        [AR_100] = average_recall(tally, AREA_ALL, MOST_PREDICTIONS),
        [AR_SMALL] = average_recall(tally, AREA_SMALL, MOST_PREDICTIONS),
        [AR_MEDIUM] = average_recall(tally, AREA_MEDIUM, MOST_PREDICTIONS),
        [AR_LARGE] = average_recall(tally, AREA_LARGE, MOST_PREDICTIONS),
    }};
}

Metrics measure_tallies(Tally *tallies, size_t category_count, Metrics *by_category)
{
    for (size_t i = 0; i < category_count; i++)
        by_category[i] = measure(&tallies[i]);
    Metrics mean;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        double total = 0, count = 0;
        for (size_t i = 0; i < category_count; i++)
            if (!isnan(by_category[i].of[metric])) {
                total += by_category[i].of[metric];
                count++;
            }
        mean.of[metric] = count ? total / count : NAN;
    }
    return mean;
}

/* Detection: letterbox, run, decode the head, suppress duplicates, and map back to the photo. */
#include <limits.h>
#include <stdio.h>

#include "api/vision/detect/detector.h"
#include "api/vision/graph_hints.h"

/* Rounding and quantisation can take a probability a little past 1. */
#define LARGEST_PROBABILITY 1.05F

/* A box in fractions of the input may reach past its edge, but not this far. */
#define LARGEST_FRACTION 2.0F

/* ---- A head that was mistaken for another gives nonsense: say so instead of drawing it. */

static bool is_inverted(karat_box box)
{
    return box.left > box.right || box.top > box.bottom;
}

/* Fractions alone settle a YOLO. Other heads also differ in what their numbers are, and in how the
 * photo is fitted, so the message must not suggest that one flag will do. */
static Status unsaid_fractions(const Detector *detector)
{
    if (detector->on_grid)
        return fail(STATUS_BAD_INPUT, "every box lies within 2 pixels of the corner: if they are "
                                      "fractions of the input, give --box-units fractions");
    return fail(STATUS_BAD_INPUT,
                "the boxes are fractions of the input, and nothing says whether they are corners "
                "or centres and sizes, or how the photo is fitted: give --head rtdetr for an "
                "RT-DETR; for another model, give all of %s, --box-units and --preprocess",
                detector->reader == &LIST_READER ? "--columns" : "--head");
}

/* Read as corners, a centre and a size make a box that ends before it starts wherever an object is
 * smaller than its distance from the corner. True corners do that only in an untrained model. */
static Status check_corners(const karat_vision *vision, const Detector *detector,
                            const Candidates *found, bool all_fractions)
{
    if (!detector->guessed_corners)
        return STATUS_OK;
    size_t inverted = 0;
    for (size_t i = 0; i < found->count; i++)
        inverted += is_inverted(found->items[i].box);
    if (all_fractions && (inverted || graph_has(vision->model, "GridSample")))
        return unsaid_fractions(detector);
    if (inverted && 2 * inverted >= found->count)
        return fail(STATUS_BAD_INPUT,
                    "read as x1,y1,x2,y2, %zu of the %zu boxes end before they start: give "
                    "--columns, which can name cx, cy, w and h",
                    inverted, found->count);
    return STATUS_OK;
}

static Status check_candidates(const karat_vision *vision, const Detector *detector,
                               const Candidates *found)
{
    bool all_fractions = found->count > 0, all_pixels = found->count > 0;
    for (size_t i = 0; i < found->count; i++) {
        const Candidate *each = &found->items[i];
        if (each->score > LARGEST_PROBABILITY)
            return fail(STATUS_BAD_INPUT,
                        "read as head %s, a box scores %g, which is no probability: give %s",
                        HEAD_NAMES[detector->head], each->score,
                        detector->reader == &LIST_READER
                            ? "--columns"
                            : "another --head, or --keypoint-shape for a pose model");
        if (detector->class_count && each->class_index >= detector->class_count)
            return fail(STATUS_BAD_INPUT,
                        "a box has class %d, but there are only %d names: give --labels",
                        each->class_index, detector->class_count);
        all_fractions &= each->box.right < LARGEST_FRACTION && each->box.bottom < LARGEST_FRACTION;
        all_pixels &= each->box.right >= LARGEST_FRACTION || each->box.bottom >= LARGEST_FRACTION;
    }
    if (all_fractions && detector->units == UNITS_UNSAID)
        return unsaid_fractions(detector);
    TRY(check_corners(vision, detector, found, all_fractions));
    if (all_pixels && detector->units == UNITS_FRACTIONS)
        return fail(STATUS_BAD_INPUT,
                    "read as head %s, the boxes should be fractions of the input, but one reaches "
                    "%g",
                    HEAD_NAMES[detector->head],
                    fmaxf(found->items->box.right, found->items->box.bottom));
    return STATUS_OK;
}

/* ---- From candidates to findings */

static bool is_wanted(const Detector *detector, const Candidate *candidate)
{
    bool wanted = detector->wanted_count == 0;
    for (size_t i = 0; i < detector->wanted_count; i++)
        wanted |= detector->wanted[i] == candidate->class_index;
    return wanted && !is_inverted(candidate->box);
}

/* Returns the number that were dropped for a box that is not finite. */
static size_t keep_wanted(const Detector *detector, Size input, Candidates *found)
{
    bool fractions = detector->units == UNITS_FRACTIONS;
    float across = fractions ? (float)input.width : 1, down = fractions ? (float)input.height : 1;
    size_t kept = 0, broken = 0;
    for (size_t i = 0; i < found->count; i++) {
        Candidate each = found->items[i];
        karat_box box = each.box;
        each.box =
            (karat_box){box.left * across, box.top * down, box.right * across, box.bottom * down};
        if (!isfinite((each.box.right - each.box.left) * (each.box.bottom - each.box.top) +
                      each.angle))
            broken++;
        else if (is_wanted(detector, &each))
            found->items[kept++] = each;
    }
    found->count = kept;
    return broken;
}

static Status add_finding(karat_vision *vision, Detector *detector, const Candidate *candidate)
{
    karat_box box = box_to_photo(&detector->placement, detector->photo, candidate->box);
    if (vision->gives & KARAT_GIVES_ANGLES) {
        karat_oriented_box *oriented = &vision->oriented_boxes[vision->finding_count];
        *oriented = oriented_to_photo(&detector->placement, candidate->box, candidate->angle);
        box = enclosing_box(oriented, detector->photo);
    }
    if (!(box.left < box.right && box.top < box.bottom)) /* it lay in the padding */
        return STATUS_OK;

    const char *label = karat_vision_label(vision, candidate->class_index);
    if (!label) {
        char number[16];
        int length = snprintf(number, sizeof number, "%d", candidate->class_index);
        TRY_ALLOCATE(label, pool_string(&vision->results, number, length));
    }
    detector->sources[vision->finding_count] = *candidate;
    vision->findings[vision->finding_count++] =
        (karat_finding){candidate->class_index, candidate->score, label, box};
    return STATUS_OK;
}

static Status add_findings(karat_vision *vision, Detector *detector, const Candidates *found)
{
    Pool *pool = &vision->results;
    size_t oriented = vision->gives & KARAT_GIVES_ANGLES ? found->count : 0;
    TRY_ALLOCATE(vision->findings, pool_allocate(pool, found->count, sizeof(karat_finding)));
    TRY_ALLOCATE(vision->oriented_boxes, pool_allocate(pool, oriented, sizeof(karat_oriented_box)));
    TRY_ALLOCATE(detector->sources, pool_allocate(pool, found->count, sizeof(Candidate)));
    for (size_t i = 0; i < found->count; i++)
        TRY(add_finding(vision, detector, &found->items[i]));
    return collect_extras(vision, detector);
}

/* A prediction with a NaN passes no threshold, so that "nothing found" would be a wrong answer. */
static Status report_broken(karat_vision *vision, size_t broken_boxes)
{
    const Output *output = vision->outputs;
    int64_t nans = count_nans(output);
    while (nans == 0 && ++output < vision->outputs + vision->output_count)
        nans = count_nans(output);
    if (nans)
        WARN(vision, "output \"%s\" has NaN in %lld of its %lld values", output->name,
             (long long)nans, (long long)shape_count(&output->shape));
    else if (broken_boxes)
        WARN(vision, "%zu of the model's boxes are infinite", broken_boxes);
    if (*vision->warning && vision->finding_count == 0)
        return fail(STATUS_BAD_INPUT, "%s", vision->warning);
    if (*vision->warning)
        WARN(vision, ", so objects may be missing or incomplete");
    return STATUS_OK;
}

static Status detect(karat_vision *vision, const karat_image *photo)
{
    bool is_one_stage_pose = vision->task == KARAT_POSE && vision->gives & KARAT_GIVES_BOXES;
    TRY(pipeline_begin(vision, is_one_stage_pose ? KARAT_POSE : KARAT_DETECT, photo));
    Detector *detector = vision->state;
    detector->photo = image_size(photo);
    TRY(pipeline_run_photo(vision, photo, &detector->placement));

    Candidates found = {.score_threshold = detector->score_threshold,
                        .multi_label = detector->multi_label,
                        .pool = &vision->results};
    TRY(detector->reader->read(vision, detector, &found));
    if (found.out_of_memory)
        return STATUS_NO_MEMORY;
    if (found.count > INT_MAX)
        return fail(STATUS_LIMIT, "the model makes %zu predictions", found.count);
    TRY(check_candidates(vision, detector, &found));
    size_t broken_boxes = keep_wanted(detector, vision->format.size, &found);
    TRY(suppress_duplicates(detector->suppression, &found));
    TRY(add_findings(vision, detector, &found));
    return report_broken(vision, broken_boxes);
}

karat_status karat_detect(karat_vision *vision, const karat_image *image, size_t *count)
{
    Status status = detect(vision, image);
    if (status != STATUS_OK)
        vision->finding_count = vision->pose_count = 0;
    *count = vision->finding_count;
    return (karat_status)status;
}

const karat_oriented_box *karat_vision_oriented_box(const karat_vision *vision, size_t index)
{
    bool has_one = vision->gives & KARAT_GIVES_ANGLES && index < vision->finding_count;
    return has_one ? &vision->oriented_boxes[index] : NULL;
}

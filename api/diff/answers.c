/* What their outputs change in the answer: boxes, keypoints or the top class.
 *
 * A session that is fed its outputs returns them, so the vision functions decode either side's
 * from a blank picture of the input's size. Positions are thus in pixels of the input. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "api/diff/diff.h"

enum { OURS, THEIRS, SHOWN_CHANGES = 12 };

#define SAME_OBJECT 0.5  /* the least overlap, as intersection over union */
#define MOVED 1.0        /* pixels */
#define POSE_MARGIN 1.25 /* by which the pose task widens a box before it crops */

typedef struct {
    karat_finding *items; /* a keypoint is a box with no size */
    size_t count;
} Findings;

typedef struct {
    karat_diff *diff;
    karat_session *session;
    karat_vision *vision;
    karat_task task;
    karat_image blank;
    int64_t batch, image; /* how many there are, and which is being compared */
    size_t total, lost, gained, moved, flipped;
    double furthest, score_change;
    const char *top; /* the top class of the first image */
    Lines changes;
    Pool pool;
} Answers;

static const char *const task_names[] = {
    [KARAT_DETECT] = "detect", [KARAT_POSE] = "pose", [KARAT_CLASSIFY] = "classify"};

/* ---- Decoding */

static Status feed_outputs(Answers *answers, int side)
{
    const karat_diff *diff = answers->diff;
    const Graph *graph = diff->subject.graph;
    for (int i = 0; i < graph->output_count; i++) {
        int value = graph->outputs[i];
        Tensor view = side == OURS ? diff->outputs[i] : diff->dump.of_value[value]->tensor, fed;
        if (answers->batch > 1 && view.shape.rank && view.shape.dims[0] == answers->batch) {
            view.shape.dims[0] = 1;
            view.data = (char *)view.data + (size_t)answers->image * tensor_bytes(&view);
        }
        const Declaration *declared = graph->values[value].declaration;
        bool is_typed = declared && type_in(declared->type, TYPES_TENSOR);
        TRY(tensor_convert(&view, is_typed ? declared->type : TYPE_FLOAT32, &fed));
        Status status = session_feed(answers->session, value, &fed);
        tensor_release(&fed);
        TRY(status);
    }
    return STATUS_OK;
}

static Status decode_pose(Answers *answers, Findings *found)
{
    float width = (float)answers->blank.width, height = (float)answers->blank.height;
    float inset = (float)(1 - 1 / POSE_MARGIN) / 2;
    karat_box box = {inset * width, inset * height, (1 - inset) * width, (1 - inset) * height};
    TRY((Status)karat_pose(answers->vision, &answers->blank, &box, 1));
    const karat_skeleton *skeleton = karat_vision_skeleton(answers->vision);
    const karat_keypoint *points = karat_vision_keypoints(answers->vision, 0);
    found->count = skeleton->keypoint_count;
    TRY_ALLOCATE(found->items, pool_allocate(&answers->pool, found->count, sizeof *found->items));
    for (size_t i = 0; i < found->count; i++)
        found->items[i] = (karat_finding){(int)i,
                                          points[i].score,
                                          skeleton->keypoint_names[i],
                                          {points[i].x, points[i].y, points[i].x, points[i].y}};
    return STATUS_OK;
}

static Status decode(Answers *answers, int side, Findings *found)
{
    TRY(feed_outputs(answers, side));
    if (answers->task == KARAT_POSE) {
        TRY(decode_pose(answers, found));
    } else {
        TRY((Status)(answers->task == KARAT_DETECT ? karat_detect : karat_classify)(
            answers->vision, &answers->blank, &found->count));
        TRY_ALLOCATE(found->items,
                     pool_allocate(&answers->pool, found->count, sizeof *found->items));
        for (size_t i = 0; i < found->count; i++)
            found->items[i] = *karat_vision_finding(answers->vision, i);
    }
    for (size_t i = 0; i < found->count; i++) /* the labels last only until the next call */
        TRY_ALLOCATE(found->items[i].label,
                     pool_format(&answers->pool, "%s", shorten(found->items[i].label).text));
    return STATUS_OK;
}

/* ---- Comparing */

static Status add_change(Answers *answers, const char *change)
{
    if (!change)
        return STATUS_NO_MEMORY;
    return answers->batch > 1 ? lines_add(&answers->changes, &answers->pool, "image %lld: %s",
                                          (long long)answers->image, change)
                              : lines_add(&answers->changes, &answers->pool, "%s", change);
}

#define CHANGE(...) add_change(answers, pool_format(&answers->pool, __VA_ARGS__))

static double overlap(karat_box a, karat_box b)
{
    double width = fminf(a.right, b.right) - fmaxf(a.left, b.left);
    double height = fminf(a.bottom, b.bottom) - fmaxf(a.top, b.top);
    double common = fmax(width, 0) * fmax(height, 0);
    double areas =
        (a.right - a.left) * (a.bottom - a.top) + (b.right - b.left) * (b.bottom - b.top);
    return areas > 0 ? common / (areas - common) : width == 0 && height == 0;
}

static Status compare_places(Answers *answers, const karat_finding *ours,
                             const karat_finding *theirs)
{
    karat_box a = ours->box, b = theirs->box;
    double distance = answers->task == KARAT_POSE
                          ? hypotf(a.left - b.left, a.top - b.top)
                          : fmaxf(fmaxf(fabsf(a.left - b.left), fabsf(a.top - b.top)),
                                  fmaxf(fabsf(a.right - b.right), fabsf(a.bottom - b.bottom)));
    answers->furthest = fmax(answers->furthest, distance);
    answers->score_change = fmax(answers->score_change, fabsf(ours->score - theirs->score));
    if (distance <= MOVED)
        return STATUS_OK;
    answers->moved++;
    return CHANGE("moved by %.1f px: %s %.2f at %.0f,%.0f", distance, ours->label, ours->score,
                  a.left, a.top);
}

static Status add_box(Answers *answers, const char *what, const karat_finding *found)
{
    return CHANGE("%s: %s %.2f at %.0f,%.0f,%.0f,%.0f", what, found->label, found->score,
                  found->box.left, found->box.top, found->box.right, found->box.bottom);
}

/* Each of ours, best first, takes the one of its class that overlaps it most. */
static Status compare_boxes(Answers *answers, const Findings *ours, const Findings *theirs)
{
    karat_finding **partners;
    TRY_ALLOCATE(partners, pool_allocate(&answers->pool, ours->count, sizeof(karat_finding *)));
    for (size_t i = 0; i < ours->count; i++) {
        double best = SAME_OBJECT;
        for (karat_finding *other = theirs->items; other < theirs->items + theirs->count; other++) {
            double share = overlap(ours->items[i].box, other->box);
            if (other->class_index == ours->items[i].class_index && share > best) {
                best = share;
                partners[i] = other;
            }
        }
        answers->lost += !partners[i];
        if (partners[i])
            partners[i]->class_index = -1;
        else
            TRY(add_box(answers, "lost", &ours->items[i]));
    }
    for (size_t i = 0; i < theirs->count; i++) {
        answers->gained += theirs->items[i].class_index >= 0;
        if (theirs->items[i].class_index >= 0)
            TRY(add_box(answers, "gained", &theirs->items[i]));
    }
    for (size_t i = 0; i < ours->count; i++)
        if (partners[i])
            TRY(compare_places(answers, &ours->items[i], partners[i]));
    return STATUS_OK;
}

static Status compare_classes(Answers *answers, const karat_finding *ours,
                              const karat_finding *theirs)
{
    if (answers->image == 0)
        TRY_ALLOCATE(answers->top,
                     pool_format(&answers->pool, "%s, at %.3g where the model has %.3g",
                                 ours->label, theirs->score, ours->score));
    if (ours->class_index == theirs->class_index)
        return STATUS_OK;
    answers->flipped++;
    return CHANGE("theirs is %s at %.3g, and the model's is %s at %.3g", theirs->label,
                  theirs->score, ours->label, ours->score);
}

static Status compare_image(Answers *answers)
{
    Findings ours, theirs;
    TRY(decode(answers, OURS, &ours));
    TRY(decode(answers, THEIRS, &theirs));
    answers->total += ours.count;
    if (answers->task == KARAT_DETECT)
        return compare_boxes(answers, &ours, &theirs);
    if (answers->task == KARAT_CLASSIFY)
        return ours.count && theirs.count ? compare_classes(answers, ours.items, theirs.items)
                                          : STATUS_OK;
    for (size_t i = 0; i < ours.count; i++)
        TRY(compare_places(answers, &ours.items[i], &theirs.items[i]));
    return STATUS_OK;
}

static Status summarize(Answers *answers)
{
    karat_diff *diff = answers->diff;
    Lines *lines = &diff->answer;
    if (answers->task == KARAT_DETECT)
        TRY(lines_add(lines, &diff->pool,
                      "of %zu box%s, %zu lost, %zu gained and %zu moved by over a pixel; edges "
                      "differ by up to %.2g px, and scores by %.2g",
                      answers->total, answers->total == 1 ? "" : "es", answers->lost,
                      answers->gained, answers->moved, answers->furthest, answers->score_change));
    else if (answers->task == KARAT_POSE)
        TRY(lines_add(
            lines, &diff->pool,
            "of %zu keypoints, %zu moved by over a pixel; places differ by up to %.3g px, "
            "and scores by %.2g",
            answers->total, answers->moved, answers->furthest, answers->score_change));
    else if (answers->flipped || !answers->top)
        TRY(lines_add(lines, &diff->pool, "the top class changed"));
    else
        TRY(lines_add(lines, &diff->pool, "the top class is the same: %s", answers->top));

    for (size_t i = 0; i < answers->changes.count && i < SHOWN_CHANGES; i++)
        TRY(lines_add(lines, &diff->pool, "%s", answers->changes.items[i]));
    if (answers->changes.count > SHOWN_CHANGES)
        TRY(lines_add(lines, &diff->pool, "and %zu more", answers->changes.count - SHOWN_CHANGES));
    diff->report.task = task_names[answers->task];
    diff->report.answer_changed = answers->changes.count > 0;
    diff->report.answer = lines->items;
    diff->report.answer_count = lines->count;
    return STATUS_OK;
}

/* ---- Setting up */

static const Shape *image_shape(const karat_diff *diff)
{
    for (int i = 0; i < diff->subject.feed_count; i++) {
        const Binding *feed = &diff->subject.feeds[i];
        if (feed->tensor.shape.rank == 4 && diff->subject.graph->values[feed->value].declaration &&
            tensor_count(&feed->tensor) > 0 &&
            (feed->tensor.shape.dims[1] <= 4 || feed->tensor.shape.dims[3] <= 4))
            return &feed->tensor.shape;
    }
    return NULL;
}

static Status open_vision(Answers *answers, const Shape *shape)
{
    const karat_diff *diff = answers->diff;
    int first = shape->dims[1] <= 4 ? 2 : 1;
    if (shape->dims[first] > INT16_MAX || shape->dims[first + 1] > INT16_MAX)
        return fail(STATUS_BAD_INPUT, "the input is too large for a picture");
    karat_image *blank = &answers->blank;
    *blank = (karat_image){.height = (int)shape->dims[first], .width = (int)shape->dims[first + 1]};
    TRY_ALLOCATE(blank->pixels,
                 pool_allocate(&answers->pool, (size_t)blank->height * (size_t)blank->width, 3));
    answers->batch = shape->dims[0];

    karat_setting *settings;
    TRY_ALLOCATE(settings,
                 pool_allocate(&answers->pool, diff->decoding_count + 1, sizeof *settings));
    settings[0].name = "size";
    TRY_ALLOCATE(settings[0].value,
                 pool_format(&answers->pool, "%dx%d", blank->height, blank->width));
    for (size_t i = 0; i < diff->decoding_count; i++)
        settings[i + 1] = diff->decoding[i];

    TRY((Status)karat_session_create(diff->session->model, &answers->session));
    TRY((Status)karat_session_set_threads(answers->session, 1));
    TRY((Status)karat_session_set_mode(answers->session, KARAT_EXACT));
    TRY(feed_outputs(answers, OURS));
    return (Status)karat_vision_create(answers->session, answers->task, settings,
                                       diff->decoding_count + 1, &answers->vision);
}

static Status compare_as(Answers *answers)
{
    const karat_diff *diff = answers->diff;
    const Graph *graph = diff->subject.graph;
    for (int i = 0; i < graph->output_count; i++) {
        const Dumped *dumped = diff->dump.of_value[graph->outputs[i]];
        if (!dumped || !diff->outputs[i].type || dumped->overflows)
            return fail(STATUS_BAD_INPUT, "the dump has no finite output \"%s\"",
                        graph->values[graph->outputs[i]].name);
    }
    if (!image_shape(diff))
        return fail(STATUS_BAD_INPUT, "no input of the model is a picture");
    TRY(open_vision(answers, image_shape(diff)));
    for (; answers->image < answers->batch; answers->image++)
        TRY(compare_image(answers));

    /* Many an output has the shape of boxes or of heat maps, and is neither. */
    bool is_plausible = answers->task == KARAT_POSE
                            ? strcmp(karat_vision_skeleton(answers->vision)->name, "unknown") != 0
                            : answers->total + answers->gained > 0;
    return diff->task || is_plausible ? summarize(answers) : STATUS_OK;
}

static karat_task task_of(const karat_diff *diff)
{
    if (diff->task)
        return *diff->task == 'd' ? KARAT_DETECT : *diff->task == 'p' ? KARAT_POSE : KARAT_CLASSIFY;
    const Shape *shape = &diff->outputs[0].shape;
    if (diff->subject.graph->output_count > 1 || shape->rank < 2)
        return KARAT_DETECT;
    if (shape_product(shape, 2, shape->rank) == 1)
        return KARAT_CLASSIFY;
    return shape->rank == 4 ? KARAT_POSE : KARAT_DETECT;
}

Status compare_answers(karat_diff *diff)
{
    if (diff->subject.graph->output_count == 0 || (diff->task && strcmp(diff->task, "none") == 0))
        return STATUS_OK;
    Answers answers = {diff, .task = task_of(diff)};
    Status status = compare_as(&answers);
    karat_vision_free(answers.vision);
    karat_session_free(answers.session);
    pool_free(&answers.pool);
    if (!is_refusal(status))
        return status;
    if (diff->task || diff->decoding_count)
        TRY(lines_add(&diff->notes, &diff->pool, "the answers cannot be compared: %s",
                      error_message()));
    diff->report.notes = diff->notes.items;
    diff->report.note_count = diff->notes.count;
    return STATUS_OK;
}

/* Classification: the model gives a score for each class, and the best few are the answer. */
#include <limits.h>
#include <math.h>

#include "api/vision/graph_hints.h"
#include "api/vision/pipeline.h"
#include "api/vision/ranking.h"

typedef struct {
    int top_k;
    bool gives_probabilities; /* otherwise logits, which a softmax turns into them */
} Classifier;

/* The length of the one axis, after the batch's, that is longer than 1. */
static Status count_classes(const Output *output, int64_t *count)
{
    const Shape *shape = &output->shape;
    int first = shape->rank > 1;
    *count = shape_product(shape, first, shape->rank);
    for (int axis = first; axis < shape->rank; axis++)
        if (shape->dims[axis] == *count && shape_count(shape) > 0 && *count <= INT_MAX)
            return STATUS_OK;
    return fail(STATUS_BAD_INPUT,
                "output \"%s\" has shape %s, not a score for each class (--tensor chooses another)",
                output->name, shape_text(shape).text);
}

static Preset usual_classifier_preset(const karat_vision *vision)
{
    if (declares_task(vision->model, "classify"))
        return PRESET_UNIT_CROP;
    return vision->format.channels == 3 ? PRESET_IMAGENET_CROP : PRESET_UNIT;
}

Status classify_setup(karat_vision *vision, Settings settings)
{
    Classifier *classifier;
    TRY_ALLOCATE(classifier, pool_allocate(&vision->pool, 1, sizeof *classifier));
    vision->state = classifier;
    classifier->top_k = 5;
    TRY(setting_integer(settings, "top-k", 1, INT_MAX, &classifier->top_k));

    TRY(pipeline_connect(vision, settings, (Size){224, 224}));
    TRY(pipeline_keep_outputs(vision, vision->outputs, NULL));
    TRY(pipeline_learn_shapes(vision, MAX_RANK));
    int64_t class_count;
    TRY(count_classes(vision->outputs, &class_count));
    const char *name = vision->outputs->name;
    classifier->gives_probabilities =
        tail_has(vision->model, name, "Softmax") || tail_has(vision->model, name, "Sigmoid");
    SUMMARISE(vision, "%s of ", classifier->gives_probabilities ? "probabilities" : "softmax");

    TRY(labels_from_metadata(&vision->pool, vision->model, &vision->labels));
    TRY(labels_from_settings(&vision->pool, settings, &vision->labels));
    TRY(pipeline_name_classes(vision, class_count, &IMAGENET_LABELS));

    TRY(choose_recipe(&vision->format, settings, usual_classifier_preset(vision), &vision->recipe));
    describe_recipe(&vision->format, &vision->recipe, vision->summary, sizeof vision->summary);
    return STATUS_OK;
}

static void softmax(Ranked *classes, size_t count)
{
    double largest = -INFINITY, total = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, classes[i].score);
    for (size_t i = 0; i < count; i++)
        total += exp(classes[i].score - largest);
    for (size_t i = 0; i < count; i++)
        classes[i].score = (float)(exp(classes[i].score - largest) / total);
}

static Status read_scores(karat_vision *vision, Ranked **result)
{
    const Output *output = vision->outputs;
    int64_t count;
    TRY(count_classes(output, &count));
    REQUIRE((size_t)count == vision->labels.count,
            "output \"%s\" has %lld classes, not the %zu declared", output->name, (long long)count,
            vision->labels.count);
    TRY_ALLOCATE(*result, pool_allocate(&vision->results, count, sizeof(Ranked)));
    for (int i = 0; i < count; i++) {
        if (!isfinite(output->values[i]))
            return fail(STATUS_BAD_INPUT, "the model gives class %d a score of %g", i,
                        output->values[i]);
        (*result)[i] = (Ranked){output->values[i], i};
    }
    return STATUS_OK;
}

static Status classify(karat_vision *vision, const karat_image *photo)
{
    Placement placement;
    Ranked *classes;
    TRY(pipeline_begin(vision, KARAT_CLASSIFY, photo));
    TRY(pipeline_run_photo(vision, photo, &placement));
    TRY(read_scores(vision, &classes));

    const Classifier *classifier = vision->state;
    if (!classifier->gives_probabilities)
        softmax(classes, vision->labels.count);
    Ranking ranking = ranking_create(classes, vision->labels.count);
    size_t count = min_int(classifier->top_k, (int64_t)ranking.count);
    TRY_ALLOCATE(vision->findings, pool_allocate(&vision->results, count, sizeof(karat_finding)));
    while (vision->finding_count < count) {
        Ranked best = ranking_take(&ranking);
        vision->findings[vision->finding_count++] =
            (karat_finding){best.index,
                            best.score,
                            vision->labels.names[best.index],
                            {0, 0, (float)photo->width, (float)photo->height}};
    }
    return STATUS_OK;
}

karat_status karat_classify(karat_vision *vision, const karat_image *image, size_t *count)
{
    Status status = classify(vision, image);
    *count = status == STATUS_OK ? vision->finding_count : 0;
    return (karat_status)status;
}

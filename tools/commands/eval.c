/* karat eval: a detector's mAP on a data set, and what a low precision or quantisation costs. */
#include <math.h>
#include <stdlib.h>

#include "tools/cli/table.h"
#include "tools/formats/file.h"
#include "tools/model/average_precision.h"
#include "tools/model/categories.h"
#include "tools/model/detector.h"

typedef struct {
    JobOptions job;
    DetectorOptions detector;
    const char *annotations, *baseline;
    bool per_class;
} Settings;

static const Option options[] = {
    {"--annotations PATH",
     "a file of COCO annotations, or a folder of YOLO text labels (default: YOLO labels beside the "
     "photos, or with \"labels\" for \"images\" in their paths)",
     TEXT(Settings, annotations)},
    {"--baseline MODEL",
     "score this model too, and give the change; with a low --precision, it is MODEL itself by "
     "default",
     TEXT(Settings, baseline)},
    {"--per-class", "also print the AP of each class", FLAG(Settings, per_class)},
    {GROUP(Settings, detector, detector_options)},
    {GROUP(Settings, job, job_options)},
    {0},
};

static const struct {
    const char *key, *title;
} METRICS[METRIC_COUNT] = {
    [AP] = {"map", "mAP at IoU 0.50:0.95"},
    [AP_50] = {"map50", "  at IoU 0.50"},
    [AP_75] = {"map75", "  at IoU 0.75"},
    [AP_SMALL] = {"map_small", "  small objects"},
    [AP_MEDIUM] = {"map_medium", "  medium objects"},
    [AP_LARGE] = {"map_large", "  large objects"},
    [AR_1] = {"mar1", "mAR with 1 box a class"},
    [AR_10] = {"mar10", "  with 10"},
    [AR_100] = {"mar100", "  with 100"},
    [AR_SMALL] = {"mar_small", "  small objects"},
    [AR_MEDIUM] = {"mar_medium", "  medium objects"},
    [AR_LARGE] = {"mar_large", "  large objects"},
};

/* A model that is being scored. */
typedef struct {
    karat_vision *vision;
    ClassMap classes;
    Tally *tallies; /* for each category, as is the next */
    Metrics *by_category;
    Metrics mean;
} Scored;

typedef struct {
    Annotations truth;
    Scored models[2]; /* the second is the baseline */
    size_t model_count;
} Evaluation;

/* ---- The photos */

static bool read_truth(const char *path, const Job *job, Annotations *truth)
{
    if (json_object_size(job->videos))
        return fail("eval takes photos, and not a video");
    if (!job->paths.count)
        return fail("there are no photos to score");
    for (size_t i = 0; i < job->paths.count; i++)
        if (!path_exists(job->paths.items[i]))
            return fail("there is no photo or folder %s", job->paths.items[i]);
    if (!path || is_folder(path))
        return read_yolo_labels(path, job->paths, job->model.vision, truth);
    if (has_extension(path, ".txt") || has_extension(path, ".yaml"))
        return fail("--annotations %s: for YOLO labels, give the folder of their .txt files", path);
    return read_coco_annotations(path, job->paths, truth);
}

/* Drops the photos that the annotations lack. */
static bool keep_listed(Strings *paths, Annotations *truth)
{
    size_t kept = 0;
    for (size_t i = 0; i < paths->count; i++)
        kept += truth->images[i].is_listed;
    if (!kept)
        return fail("the annotations have no \"file_name\" that fits a photo, such as %s",
                    *paths->items);
    if (kept < paths->count)
        notice("left out: %zu photo%s that the annotations do not list", paths->count - kept,
               plural(paths->count - kept));
    if (truth->unseen)
        notice("left out: %zu image%s of the annotations with no photo", truth->unseen,
               plural(truth->unseen));
    kept = 0;
    for (size_t i = 0; i < paths->count; i++) {
        if (!truth->images[i].is_listed) {
            free(paths->items[i]);
            continue;
        }
        paths->items[kept] = paths->items[i];
        truth->images[kept++] = truth->images[i];
    }
    paths->count = truth->image_count = kept;
    return true;
}

static void fit_to_photo(const Annotations *truth, AnnotatedImage *image, const Photo *photo)
{
    double width = photo->view.width, height = photo->view.height;
    if (image->width && image->height && (image->width != width || image->height != height))
        notice("%s is %g by %g pixels, but its annotations are for %g by %g", photo->path, width,
               height, image->width, image->height);
    for (size_t i = 0; truth->in_fractions && i < image->objects.count; i++) {
        Object *object = &image->objects.items[i];
        CocoBox box = object->box;
        object->box =
            (CocoBox){box.left * width, box.top * height, box.width * width, box.height * height};
        object->area *= width * height;
    }
}

/* The predictions are rounded as --coco writes them, so that pycocotools gives the same score. */
static void tally_findings(const Annotations *truth, const AnnotatedImage *image, Scored *model,
                           size_t count)
{
    Prediction *predictions = allocate(count + 1, sizeof *predictions);
    for (size_t i = 0; i < count; i++) {
        const karat_finding *finding = karat_vision_finding(model->vision, i);
        predictions[i] =
            (Prediction){.box = coco_box(finding->box),
                         .score = rounded_score(finding->score),
                         .category = category_of(model->classes, finding->class_index)};
    }
    tally_image(model->tallies, truth->categories.count, image->order, image->objects, predictions,
                count);
    free(predictions);
}

static bool score_photo(Job *job, Photo *photo, void *context)
{
    (void)job;
    Evaluation *evaluation = context;
    size_t counts[LENGTH(evaluation->models)] = {0};
    for (size_t i = 0; i < evaluation->model_count; i++)
        if (!detect_in(evaluation->models[i].vision, photo, &counts[i]))
            return i == 0 ? false : failed_in("the baseline");
    AnnotatedImage *image = &evaluation->truth.images[photo->index];
    fit_to_photo(&evaluation->truth, image, photo);
    for (size_t i = 0; i < evaluation->model_count; i++)
        tally_findings(&evaluation->truth, image, &evaluation->models[i], counts[i]);
    return true;
}

/* ---- The report */

static size_t count_objects(const Evaluation *evaluation)
{
    size_t objects = 0;
    for (size_t i = 0; i < evaluation->truth.categories.count; i++)
        objects += evaluation->models->tallies[i].objects[AREA_ALL];
    return objects;
}

static json_t *json_scores(Strings categories, const Scored *model)
{
    json_t *scores = json_object(), *classes = json_array();
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        json_object_set_new(scores, METRICS[metric].key, json_score(model->mean.of[metric]));
    for (size_t i = 0; i < categories.count; i++) {
        size_t objects = model->tallies[i].objects[AREA_ALL];
        const double *own = model->by_category[i].of;
        if (objects)
            json_array_append_new(classes, json_pack("{so sI so so}", "label",
                                                     json_text(categories.items[i]), "objects",
                                                     (json_int_t)objects, "ap", json_score(own[AP]),
                                                     "ap50", json_score(own[AP_50])));
    }
    json_object_set_new(scores, "classes", classes);
    return scores;
}

static void print_document(const Evaluation *evaluation, size_t images)
{
    Strings categories = evaluation->truth.categories;
    json_t *document = json_pack("{sI sI}", "images", (json_int_t)images, "objects",
                                 (json_int_t)count_objects(evaluation));
    json_object_update_new(document, json_scores(categories, &evaluation->models[0]));
    if (evaluation->model_count > 1)
        json_object_set_new(document, "baseline", json_scores(categories, &evaluation->models[1]));
    print_json(document);
}

static void add_scores(Table *table, bool compares, double score, double baseline)
{
    if (isnan(score)) {
        table_cell(table, "%s", "none");
        if (compares)
            table_end_row(table);
        return;
    }
    table_cell(table, "%.4f", score);
    if (compares) {
        table_cell(table, "%.4f", baseline);
        table_cell(table, "%+.4f", score - baseline);
    }
}

static void print_tables(const Evaluation *evaluation, size_t images, bool per_class)
{
    const Scored *model = evaluation->models,
                 *baseline = &evaluation->models[evaluation->model_count - 1];
    bool compares = baseline != model;
    size_t objects = count_objects(evaluation);
    print_line("%zu image%s, %zu object%s", images, plural(images), objects, plural(objects));
    Table table = {.columns = compares ? "lrrr" : "lr"};
    table_headings(&table, compares ? "measure|score|baseline|change" : "measure|score");
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        table_cell(&table, "%s", METRICS[metric].title);
        add_scores(&table, compares, model->mean.of[metric], baseline->mean.of[metric]);
    }
    table_print(&table);
    if (!per_class)
        return;

    print_line("%s", "");
    table = (Table){.columns = compares ? "lrrrr" : "lrr"};
    table_headings(&table, compares ? "class|objects|AP|baseline|change" : "class|objects|AP");
    for (size_t i = 0; i < evaluation->truth.categories.count; i++) {
        if (!model->tallies[i].objects[AREA_ALL])
            continue;
        table_cell(&table, "%s", evaluation->truth.categories.items[i]);
        table_cell(&table, "%zu", model->tallies[i].objects[AREA_ALL]);
        add_scores(&table, compares, model->by_category[i].of[AP], baseline->by_category[i].of[AP]);
    }
    table_print(&table);
}

/* ---- All together */

/* It runs in its own types, and with the same settings. */
static bool open_baseline(const Settings *settings, const Job *job, const char *model_path,
                          VisionModel *baseline)
{
    SessionOptions session = settings->job.session;
    bool is_low = session.precision == KARAT_PRECISION_TF32 ||
                  session.precision == KARAT_PRECISION_F16 ||
                  session.precision == KARAT_PRECISION_BF16;
    session.precision = KARAT_PRECISION_MODEL;
    return (!settings->baseline && !is_low) ||
           open_vision_model(settings->baseline ? settings->baseline : model_path, &session,
                             KARAT_DETECT, &job->settings, baseline);
}

static bool evaluate(const Settings *settings, Job *job, Evaluation *evaluation)
{
    Annotations *truth = &evaluation->truth;
    if (!read_truth(settings->annotations, job, truth) || !keep_listed(&job->paths, truth))
        return false;
    for (size_t i = 0; i < evaluation->model_count; i++) {
        Scored *model = &evaluation->models[i];
        if (!match_classes(truth, model->vision, &model->classes))
            return i == 0 ? false : failed_in("the baseline");
        model->tallies = allocate(truth->categories.count + 1, sizeof *model->tallies);
        model->by_category = allocate(truth->categories.count + 1, sizeof *model->by_category);
    }
    choose_categories(truth, job->model.vision, evaluation->models->classes,
                      settings->detector.classes);
    if (karat_vision_gives(job->model.vision) != KARAT_GIVES_BOXES)
        notice("only upright boxes are scored: no masks, keypoints or angles");

    job_run(job, score_photo, evaluation);
    if (!count_objects(evaluation))
        return fail("%s", job->successes ? "the photos have no annotated objects to find"
                                         : "no photo could be scored");
    for (Scored *model = evaluation->models; model < evaluation->models + evaluation->model_count;
         model++)
        model->mean = measure_tallies(model->tallies, truth->categories.count, model->by_category);
    if (settings->job.json)
        print_document(evaluation, job->successes);
    else
        print_tables(evaluation, job->successes, settings->per_class);
    return true;
}

static void release_evaluation(Evaluation *evaluation)
{
    for (Scored *model = evaluation->models; model < evaluation->models + evaluation->model_count;
         model++) {
        for (size_t i = 0; model->tallies && i < evaluation->truth.categories.count; i++)
            free(model->tallies[i].outcomes);
        free(model->tallies);
        free(model->by_category);
        free(model->classes.categories);
    }
    release_annotations(&evaluation->truth);
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    JobOptions job_settings = settings->job;
    job_settings.json = false; /* the photos have no results of their own */
    Job job = {.options = &job_settings, .searches_subfolders = true};
    VisionModel baseline = {0};
    add_setting(&job.settings, "evaluation", "1");
    bool ok = add_detector_settings(&job.settings, &settings->detector) &&
              job_begin(&job, KARAT_DETECT, arguments) &&
              open_baseline(settings, &job, arguments.items[0], &baseline);

    Evaluation evaluation = {.models = {{.vision = job.model.vision}, {.vision = baseline.vision}},
                             .model_count = baseline.vision ? 2 : 1};
    ok = ok && evaluate(settings, &job, &evaluation);
    release_evaluation(&evaluation);
    close_vision_model(&baseline);
    return job_end(&job, ok);
}

const Command eval_command = {
    .name = "eval",
    .arguments = "MODEL IMAGE...",
    .summary = "Score a detector on a data set, by COCO's mAP",
    .details =
        "An IMAGE is a photo, or a folder with all that is below it. The thresholds default\n"
        "to those with which the model's family measures its mAP, and are printed.\n\n"
        "    karat eval yolox_s.onnx val2017 --annotations instances_val2017.json\n"
        "    karat eval best.onnx data/images/val --precision f16\n"
        "    karat eval best-int8.onnx data/images/val --baseline best.onnx",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};

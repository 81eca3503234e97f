/* karat classify: the likeliest classes of each photo. */
#include "tools/cli/table.h"
#include "tools/model/photo_job.h"
#include "tools/render/tags.h"

typedef struct {
    JobOptions job;
    const char *top_k, *labels;
} Settings;

static const Option options[] = {
    {"-o, --output PATH", "write the classes on the image: a .png or .jpg file, or a folder",
     TEXT(Settings, job.output)},
    {"--top-k N", "how many classes (default 5)", TEXT(Settings, top_k)},
    {"--labels FILE",
     "a class name on each line (default: the model's own, or ImageNet's for 1000 classes)",
     TEXT(Settings, labels)},
    {GROUP(Settings, job, job_options)},
    {0},
};

static void print_table(const karat_vision *vision, size_t count)
{
    Table table = {.columns = "lrr"};
    table_headings(&table, "label|class|score");
    for (size_t i = 0; i < count; i++) {
        const karat_finding *finding = karat_vision_finding(vision, i);
        table_cell(&table, "%s", finding->label);
        table_cell(&table, "%d", finding->class_index);
        table_cell(&table, "%.4f", finding->score);
    }
    table_print(&table);
}

static json_t *json_classes(const karat_vision *vision, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const karat_finding *finding = karat_vision_finding(vision, i);
        json_array_append_new(list, json_pack("{si so so}", "class", finding->class_index, "label",
                                              json_text(finding->label), "score",
                                              json_score(finding->score)));
    }
    return list;
}

static bool classify(Job *job, Photo *photo, void *context)
{
    (void)context;
    karat_vision *vision = job->model.vision;
    size_t count;
    if (!check(karat_classify(vision, &photo->view, &count)))
        return false;
    if (photo->result) {
        json_object_set_new(photo->result, "classes", json_classes(vision, count));
    } else {
        print_line("%s:", photo->name);
        print_table(vision, count);
    }
    if (!job->output)
        return true;
    Image canvas = canvas_over(photo->pixels);
    return draw_tags(&canvas, vision) && save_picture(job, photo, &canvas, true);
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    Job job = {.options = &settings->job};
    add_setting(&job.settings, "top-k", settings->top_k);
    bool ok = add_labels_file(&job.settings, settings->labels) &&
              job_begin(&job, KARAT_CLASSIFY, arguments);
    if (ok)
        job_run(&job, classify, NULL);
    return job_end(&job, ok);
}

const Command classify_command = {
    .name = "classify",
    .arguments = "MODEL IMAGE...",
    .summary = "Name what each image shows",
    .details = "An IMAGE is a photo, a folder of them or a video. By default it is prepared as for "
               "ImageNet.\n\n"
               "    karat classify resnet50.onnx cat.jpg --top-k 3",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};

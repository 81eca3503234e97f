/* karat detect: the objects in each photo. */
#include <stdlib.h>

#include "tools/cli/table.h"
#include "tools/formats/coco.h"
#include "tools/model/detector.h"
#include "tools/render/tags.h"

typedef struct {
    JobOptions job;
    DetectorOptions detector;
    const char *coco, *coco_ids, *yolo;
    bool yolo_scores;
} Settings;

static const Option options[] = {
    {"-o, --output PATH", "draw the boxes: a .png or .jpg file, or a folder",
     TEXT(Settings, job.output)},
    {"--coco FILE", "write COCO results, for pycocotools", TEXT(Settings, coco)},
    {"--coco-ids FILE", "COCO annotations, which give --coco the ids of images and categories",
     TEXT(Settings, coco_ids)},
    {"--yolo FOLDER", "write YOLO text: class, centre and size, in a file for each image",
     TEXT(Settings, yolo)},
    {"--yolo-scores", "end each line of YOLO text with the score", FLAG(Settings, yolo_scores)},
    {GROUP(Settings, detector, detector_options)},
    {GROUP(Settings, job, job_options)},
    {0},
};

typedef struct {
    const Settings *settings;
    CocoResults coco;
    size_t photos, detections;
} Detection;

static void print_table(const karat_vision *vision, size_t count)
{
    Table table = {.columns = "lrrrrrr"};
    table_headings(&table, "label|class|score|left|top|right|bottom");
    for (size_t i = 0; i < count; i++) {
        const karat_finding *finding = karat_vision_finding(vision, i);
        table_cell(&table, "%s", finding->label);
        table_cell(&table, "%d", finding->class_index);
        table_cell(&table, "%.3f", finding->score);
        table_cell(&table, "%.1f", finding->box.left);
        table_cell(&table, "%.1f", finding->box.top);
        table_cell(&table, "%.1f", finding->box.right);
        table_cell(&table, "%.1f", finding->box.bottom);
    }
    table_print(&table);
}

static json_t *json_detections(const karat_vision *vision, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const karat_finding *finding = karat_vision_finding(vision, i);
        json_array_append_new(list, json_pack("{si so so so}", "class", finding->class_index,
                                              "label", json_text(finding->label), "score",
                                              json_score(finding->score), "xyxy",
                                              json_box(finding->box)));
    }
    return list;
}

/* A line for each box: its class, centre and size, as fractions of the photo. */
static bool write_yolo_text(Job *job, const Photo *photo, const Settings *settings)
{
    char *path;
    if (!path_in_folder(job, photo, settings->yolo, ".txt", &path))
        return false;
    Pending file;
    bool ok = pending_begin(&file, path, PENDING_FILE);
    double width = photo->image.width, height = photo->image.height;
    const karat_finding *finding;
    for (size_t i = 0; ok && (finding = karat_vision_finding(job->model.vision, i)); i++) {
        karat_box box = finding->box;
        fprintf(file.stream, "%d %.6f %.6f %.6f %.6f", finding->class_index,
                (box.left + box.right) / 2 / width, (box.top + box.bottom) / 2 / height,
                (box.right - box.left) / width, (box.bottom - box.top) / height);
        if (settings->yolo_scores)
            fprintf(file.stream, " %.6f", finding->score);
        fputc('\n', file.stream);
    }
    free(path);
    return pending_end(&file, ok);
}

static bool draw(Job *job, Photo *photo, size_t count)
{
    while (count-- > 0) { /* the best last, so that it lies on top */
        const karat_finding *finding = karat_vision_finding(job->model.vision, count);
        draw_box(&photo->image, finding->box, palette_colour(finding->class_index));
    }
    return draw_tags(&photo->image, job->model.vision) && save_photo(job, photo);
}

static bool detect(Job *job, Photo *photo, void *context)
{
    Detection *detection = context;
    const Settings *settings = detection->settings;
    karat_vision *vision = job->model.vision;
    size_t count;
    if (!check(karat_detect(vision, &photo->view, &count)))
        return false;
    detection->photos++;
    detection->detections += count;

    if (photo->result) {
        json_object_set_new(photo->result, "detections", json_detections(vision, count));
    } else {
        print_line("%s: %zu object%s", photo->path, count, count == 1 ? "" : "s");
        if (count && !settings->coco && !settings->yolo)
            print_table(vision, count);
    }
    return (!settings->coco || coco_add(&detection->coco, photo, vision)) &&
           (!settings->yolo || write_yolo_text(job, photo, settings)) &&
           (!settings->job.output || draw(job, photo, count));
}

static bool detect_all(Job *job, const Settings *settings)
{
    Detection detection = {.settings = settings};
    bool ok = !settings->coco || coco_begin(&detection.coco, settings->coco, settings->coco_ids);
    if (ok)
        job_run(job, detect, &detection);
    if (detection.photos && !detection.detections)
        give_advice(job->model.vision);
    return !settings->coco || coco_end(&detection.coco, ok);
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    Job job = {.options = &settings->job};
    return job_end(
        &job,
        (settings->coco || !settings->coco_ids || fail("--coco-ids needs --coco")) &&
            (settings->yolo || !settings->yolo_scores || fail("--yolo-scores needs --yolo")) &&
            add_detector_settings(&job.settings, &settings->detector) &&
            job_begin(&job, KARAT_DETECT, arguments) && detect_all(&job, settings));
}

const Command detect_command = {
    .name = "detect",
    .arguments = "MODEL IMAGE...",
    .summary = "Find objects with YOLOv5, YOLOX, YOLOv8 and their kin",
    .details =
        "An IMAGE is a JPEG, a PNG or a folder of them. The head and its usual preprocessing are\n"
        "recognised from the model, and options override each choice.\n\n"
        "    karat detect yolox_s.onnx street.jpg -o boxes.jpg\n"
        "    karat detect yolov5s.onnx val2017 --conf 0.001 --iou 0.65 --coco results.json",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};

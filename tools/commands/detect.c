/* karat detect: the objects in each photo. */
#include <math.h>
#include <stdlib.h>

#include "tools/cli/table.h"
#include "tools/formats/coco.h"
#include "tools/formats/rle.h"
#include "tools/model/detector.h"
#include "tools/render/tags.h"

typedef struct {
    JobOptions job;
    DetectorOptions detector;
    const char *coco, *coco_ids, *yolo;
    bool yolo_scores;
} Settings;

static const Option options[] = {
    {"-o, --output PATH",
     "draw what is found: a .png, .jpg or video file, or a folder; or write JSON lines, as .jsonl",
     TEXT(Settings, job.output)},
    {"--coco FILE", "write COCO results, for pycocotools", TEXT(Settings, coco)},
    {"--coco-ids FILE", "COCO annotations, which give --coco the ids of images and categories",
     TEXT(Settings, coco_ids)},
    {"--yolo FOLDER",
     "write YOLO text: class, centre and size (or four corners), in a file for each image",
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
    bool oriented = karat_vision_gives(vision) & KARAT_GIVES_ANGLES;
    Table table = {.columns = oriented ? "lrrrrrrr" : "lrrrrrr"};
    table_headings(&table, oriented ? "label|class|score|x|y|width|height|degrees"
                                    : "label|class|score|left|top|right|bottom");
    for (size_t i = 0; i < count; i++) {
        const karat_finding *finding = karat_vision_finding(vision, i);
        const karat_oriented_box *turned = karat_vision_oriented_box(vision, i);
        table_cell(&table, "%s", finding->label);
        table_cell(&table, "%d", finding->class_index);
        table_cell(&table, "%.3f", finding->score);
        table_cell(&table, "%.1f", turned ? turned->x : finding->box.left);
        table_cell(&table, "%.1f", turned ? turned->y : finding->box.top);
        table_cell(&table, "%.1f", turned ? turned->width : finding->box.right);
        table_cell(&table, "%.1f", turned ? turned->height : finding->box.bottom);
        if (turned)
            table_cell(&table, "%.1f", turned->angle * 180 / M_PI);
    }
    table_print(&table);
}

static json_t *json_oriented_box(const karat_oriented_box *box)
{
    json_t *corners = json_array();
    for (size_t i = 0; i < LENGTH(box->corners); i++)
        json_array_append_new(corners, json_pack("[oo]", json_position(box->corners[i][0]),
                                                 json_position(box->corners[i][1])));
    return json_pack("{s[ooooo] so}", "xywhr", json_position(box->x), json_position(box->y),
                     json_position(box->width), json_position(box->height), json_score(box->angle),
                     "corners", corners);
}

static bool add_detections(karat_vision *vision, const Photo *photo, size_t count)
{
    json_t *list = json_array();
    json_object_set_new(photo->result, "detections", list);
    for (size_t i = 0; i < count; i++) {
        json_t *item = json_detection(karat_vision_finding(vision, i));
        json_array_append_new(list, item);
        if (karat_vision_oriented_box(vision, i))
            json_object_update_new(item, json_oriented_box(karat_vision_oriented_box(vision, i)));
        if (!add_rle(item, "mask", vision, i, &photo->view))
            return false;
    }
    return true;
}

/* A line for each box: its class, centre and size, as fractions of the photo. An oriented box has
 * its four corners instead. */
static bool write_yolo_text(Job *job, const Photo *photo, const Settings *settings)
{
    char *path;
    if (!path_in_folder(job, photo, settings->yolo, ".txt", &path))
        return false;
    Pending file;
    bool ok = pending_begin(&file, path, PENDING_FILE);
    double width = photo->view.width, height = photo->view.height;
    const karat_finding *finding;
    for (size_t i = 0; ok && (finding = karat_vision_finding(job->model.vision, i)); i++) {
        karat_box box = finding->box;
        const karat_oriented_box *turned = karat_vision_oriented_box(job->model.vision, i);
        fprintf(file.stream, "%d", finding->class_index);
        for (size_t k = 0; turned && k < LENGTH(turned->corners); k++)
            fprintf(file.stream, " %.6f %.6f", turned->corners[k][0] / width,
                    turned->corners[k][1] / height);
        if (!turned)
            fprintf(file.stream, " %.6f %.6f %.6f %.6f", (box.left + box.right) / 2 / width,
                    (box.top + box.bottom) / 2 / height, (box.right - box.left) / width,
                    (box.bottom - box.top) / height);
        if (settings->yolo_scores)
            fprintf(file.stream, " %.6f", finding->score);
        fputc('\n', file.stream);
    }
    free(path);
    return pending_end(&file, ok);
}

/* The best goes last, so that it lies on top, and the boxes go over all of the masks. */
static bool draw(Job *job, Photo *photo, size_t count)
{
    karat_vision *vision = job->model.vision;
    Image canvas = canvas_over(photo->pixels);
    for (size_t i = count; i-- > 0;) {
        const karat_mask *mask;
        if (!check(karat_vision_mask(vision, i, &mask)))
            return false;
        if (mask)
            draw_mask(&canvas, mask, palette_colour(karat_vision_finding(vision, i)->class_index));
    }
    for (size_t i = count; i-- > 0;) {
        const karat_finding *finding = karat_vision_finding(vision, i);
        Colour colour = palette_colour(finding->class_index);
        if (karat_vision_oriented_box(vision, i))
            draw_oriented_box(&canvas, karat_vision_oriented_box(vision, i), colour);
        else
            draw_box(&canvas, finding->box, colour);
    }
    return draw_tags(&canvas, vision) && save_picture(job, photo, &canvas, true);
}

static bool detect(Job *job, Photo *photo, void *context)
{
    Detection *detection = context;
    const Settings *settings = detection->settings;
    karat_vision *vision = job->model.vision;
    size_t count;
    if (!detect_in(vision, photo, &count))
        return false;
    detection->photos++;
    detection->detections += count;

    if (!photo->result) {
        print_line("%s: %zu object%s", photo->name, count, plural(count));
        if (count && !settings->coco && !settings->yolo)
            print_table(vision, count);
    }
    return (!(job->results || job->lines) || add_detections(vision, photo, count)) &&
           (!settings->coco || coco_add(&detection->coco, photo, vision)) &&
           (!settings->yolo || write_yolo_text(job, photo, settings)) &&
           (!job->output || draw(job, photo, count));
}

static bool detect_all(Job *job, const Settings *settings)
{
    Detection detection = {.settings = settings};
    bool ok =
        !settings->coco || coco_begin(&detection.coco, job, settings->coco, settings->coco_ids);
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
    .summary = "Find objects and their masks with a YOLO, a DETR or Mask R-CNN",
    .details = "An IMAGE is a photo, a folder of them or a video. The head and its usual\n"
               "preprocessing are recognised from the model, and options override each choice.\n\n"
               "    karat detect yolox_s.onnx street.jpg -o boxes.jpg\n"
               "    karat detect yolo11n-seg.onnx street.mp4 -o masks.mp4\n"
               "    karat detect yolov5s.onnx val2017 --evaluation --coco results.json",
    .options = options,
    .settings_size = sizeof(Settings),
    .run = run,
};

/* karat pose: the keypoints of each person or animal in each photo. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/table.h"
#include "tools/model/detector.h"
#include "tools/render/skeleton.h"

typedef struct {
    JobOptions job;
    Strings boxes;
    const char *skeleton, *detector_path, *detector_preprocess, *detector_size;
    DetectorOptions detector;
    double least_score;
} Settings;

static const Option options[] = {
    {"-o, --output PATH",
     "draw the skeletons: a .png, .jpg or video file, or a folder; or write JSON lines, as .jsonl",
     TEXT(Settings, job.output)},
    {"--skeleton NAME",
     "coco, coco_25, wholebody, mpii, aic, ap10k or apt36k (default: by the number of keypoints)",
     TEXT(Settings, skeleton)},
    {"--keypoint-conf SCORE", "the least score of a keypoint that is drawn (default 0.3)",
     NUMBER(Settings, least_score, 0, 1)},
    {"--box LEFT,TOP,RIGHT,BOTTOM", "where a person is, in pixels; may be repeated",
     LIST(Settings, boxes)},
    {"--detector MODEL",
     "find the people with this model; the options down to --box-units are for it, or for a "
     "YOLO-pose",
     TEXT(Settings, detector_path)},
    {"--detector-preprocess NAME", "its --preprocess", TEXT(Settings, detector_preprocess)},
    {"--detector-size SIZE", "its --size", TEXT(Settings, detector_size)},
    {GROUP(Settings, detector, detector_options)},
    {GROUP(Settings, job, job_options)},
    {0},
};

typedef struct {
    karat_box *items;
    size_t count;
} Boxes;

typedef struct {
    const Settings *settings;
    Boxes given;
    VisionModel detector;
    size_t photos, poses;
} Posing;

/* ---- Where to look */

static bool parse_box(const char *text, karat_box *box)
{
    float edges[4];
    const char *next = text;
    for (size_t i = 0; i < LENGTH(edges); i++) {
        char *end;
        edges[i] = strtof(next, &end);
        if (end == next || *end != (i < 3 ? ',' : '\0') || !isfinite(edges[i]) ||
            (i >= 2 && edges[i] <= edges[i - 2]))
            return fail("--box takes LEFT,TOP,RIGHT,BOTTOM, not \"%s\"", text);
        next = end + 1;
    }
    *box = (karat_box){edges[0], edges[1], edges[2], edges[3]};
    return true;
}

static bool parse_boxes(Strings texts, Boxes *boxes)
{
    for (size_t i = 0; i < texts.count; i++)
        if (!parse_box(texts.items[i], APPEND(boxes->items, boxes->count)))
            return false;
    return true;
}

/* Without --detector its options go to the pose model, which takes them if it is a detector too. */
static bool open_detector(const Settings *settings, SettingList *own_settings,
                          VisionModel *detector)
{
    if (!settings->detector_path && (settings->detector_preprocess || settings->detector_size))
        return fail("the options of a detector need --detector");
    if (!settings->detector_path)
        return add_detector_settings(own_settings, &settings->detector);
    if (settings->boxes.count)
        return fail("give --box or --detector, not both");
    SettingList list = {0};
    add_setting(&list, "preprocess", settings->detector_preprocess);
    add_setting(&list, "size", settings->detector_size);
    bool ok = add_detector_settings(&list, &settings->detector) &&
              open_vision_model(settings->detector_path, &settings->job.session, KARAT_DETECT,
                                &list, detector);
    release_settings(&list);
    return ok;
}

static bool is_one_stage(const karat_vision *vision)
{
    return karat_vision_gives(vision) & KARAT_GIVES_BOXES;
}

static bool suits_skeleton(const char *label, const karat_skeleton *skeleton)
{
    static const char *const animals[] = {"cat",      "dog",  "horse", "sheep",  "cow",
                                          "elephant", "bear", "zebra", "giraffe"};
    for (size_t i = 0; skeleton->of_animals && i < LENGTH(animals); i++)
        if (strcasecmp(label, animals[i]) == 0)
            return true;
    return !skeleton->of_animals && strcasecmp(label, "person") == 0;
}

/* Takes the people or the animals; or every class, if the detector has none by those names. */
static bool detect_boxes(const Posing *posing, const karat_skeleton *skeleton, const Photo *photo,
                         Boxes *boxes)
{
    karat_vision *detector = posing->detector.vision;
    bool choosy = false;
    for (size_t i = 0;
         !posing->settings->detector.classes && i < karat_vision_label_count(detector); i++)
        choosy |= suits_skeleton(karat_vision_label(detector, i), skeleton);
    size_t count;
    if (!detect_in(detector, photo, &count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const karat_finding *finding = karat_vision_finding(detector, i);
        if (!choosy || suits_skeleton(finding->label, skeleton))
            *APPEND(boxes->items, boxes->count) = finding->box;
    }
    return true;
}

static bool find_boxes(const Posing *posing, const karat_skeleton *skeleton, const Photo *photo,
                       Boxes *boxes)
{
    if (posing->detector.vision)
        return detect_boxes(posing, skeleton, photo, boxes);
    karat_box whole = {0, 0, (float)photo->view.width, (float)photo->view.height};
    for (size_t i = 0; i < posing->given.count; i++) {
        karat_box box = posing->given.items[i];
        if (box.left >= whole.right || box.top >= whole.bottom || box.right <= 0 || box.bottom <= 0)
            return fail("--box %s lies outside its %d by %d pixels",
                        posing->settings->boxes.items[i], photo->view.width, photo->view.height);
        *APPEND(boxes->items, boxes->count) = box;
    }
    if (!posing->given.count)
        *APPEND(boxes->items, boxes->count) = whole;
    return true;
}

/* Leaves the keypoints of each box in `vision`. */
static bool estimate(const Posing *posing, karat_vision *vision, const Photo *photo, Boxes *boxes)
{
    if (is_one_stage(vision)) {
        size_t count;
        if (!detect_in(vision, photo, &count))
            return false;
        for (size_t i = 0; i < count; i++)
            *APPEND(boxes->items, boxes->count) = karat_vision_finding(vision, i)->box;
        return true;
    }
    if (!find_boxes(posing, karat_vision_skeleton(vision), photo, boxes) ||
        !check(karat_pose(vision, &photo->view, boxes->items, boxes->count)))
        return false;
    print_warning(vision, photo);
    return true;
}

/* ---- The results */

static void print_pose(const karat_skeleton *skeleton, karat_box box, const karat_keypoint *points)
{
    print_line("in the box %.1f,%.1f,%.1f,%.1f:", box.left, box.top, box.right, box.bottom);
    Table table = {.columns = "lrrr"};
    table_headings(&table, "keypoint|x|y|score");
    for (size_t i = 0; i < skeleton->keypoint_count; i++) {
        table_cell(&table, "%s", skeleton->keypoint_names[i]);
        table_cell(&table, "%.1f", points[i].x);
        table_cell(&table, "%.1f", points[i].y);
        table_cell(&table, "%.3f", points[i].score);
    }
    table_print(&table);
}

static json_t *json_pose(const karat_vision *vision, size_t index, karat_box box)
{
    const karat_skeleton *skeleton = karat_vision_skeleton(vision);
    const karat_keypoint *points = karat_vision_keypoints(vision, index);
    json_t *list = json_array();
    for (size_t i = 0; i < skeleton->keypoint_count; i++)
        json_array_append_new(list,
                              json_pack("{ss so so so}", "name", skeleton->keypoint_names[i], "x",
                                        json_position(points[i].x), "y", json_position(points[i].y),
                                        "score", json_score(points[i].score)));
    const karat_finding *finding = karat_vision_finding(vision, index);
    json_t *pose = finding ? json_detection(finding) : json_pack("{so}", "xyxy", json_box(box));
    json_object_set_new(pose, "keypoints", list);
    return pose;
}

static void report(const karat_vision *vision, Photo *photo, Boxes boxes)
{
    const karat_skeleton *skeleton = karat_vision_skeleton(vision);
    if (!photo->result) {
        print_line("%s: %zu pose%s", photo->name, boxes.count, boxes.count == 1 ? "" : "s");
        for (size_t i = 0; i < boxes.count; i++)
            print_pose(skeleton, boxes.items[i], karat_vision_keypoints(vision, i));
        return;
    }
    json_t *poses = json_array();
    for (size_t i = 0; i < boxes.count; i++)
        json_array_append_new(poses, json_pose(vision, i, boxes.items[i]));
    json_object_update_new(photo->result,
                           json_pack("{ss so}", "skeleton", skeleton->name, "poses", poses));
}

static bool find_poses(Job *job, Photo *photo, void *context)
{
    Posing *posing = context;
    karat_vision *vision = job->model.vision;
    const karat_skeleton *skeleton = karat_vision_skeleton(vision);
    Boxes boxes = {0};
    bool ok = estimate(posing, vision, photo, &boxes);
    if (ok) {
        posing->photos++;
        posing->poses += boxes.count;
        report(vision, photo, boxes);
    }
    if (ok && job->output) {
        Image canvas = canvas_over(photo->pixels);
        for (size_t i = 0; i < boxes.count; i++)
            draw_skeleton(&canvas, skeleton, karat_vision_keypoints(vision, i), boxes.items[i],
                          (float)posing->settings->least_score);
        ok = save_picture(job, photo, &canvas, true);
    }
    free(boxes.items);
    return ok;
}

static ExitStatus run(const void *parsed, Strings arguments)
{
    const Settings *settings = parsed;
    Posing posing = {.settings = settings};
    Job job = {.options = &settings->job};
    add_setting(&job.settings, "skeleton", settings->skeleton);
    bool ok = parse_boxes(settings->boxes, &posing.given) &&
              open_detector(settings, &job.settings, &posing.detector) &&
              job_begin(&job, KARAT_POSE, arguments);
    if (ok && is_one_stage(job.model.vision) && (posing.given.count || posing.detector.vision))
        ok =
            fail("%s finds the people itself: it takes no --box or --detector", arguments.items[0]);
    if (ok)
        job_run(&job, find_poses, &posing);
    if (posing.photos && !posing.poses)
        give_advice(posing.detector.vision ? posing.detector.vision : job.model.vision);
    close_vision_model(&posing.detector);
    free(posing.given.items);
    return job_end(&job, ok);
}

const Command pose_command = {
    .name = "pose",
    .arguments = "MODEL IMAGE...",
    .summary = "Find keypoints and skeletons with ViTPose or YOLO-pose",
    .details =
        "An IMAGE is a photo, a folder of them or a video. YOLO-pose finds the people itself.\n"
        "ViTPose needs --detector or --box, and with neither takes the whole image for one "
        "person.\n\n"
        "    karat pose yolo11n-pose.onnx dancers.mp4 -o poses.mp4\n"
        "    karat pose vitpose-b-coco.onnx dancers.jpg --detector yolox_s.onnx -o poses.jpg",
    .options = options,
    .settings_size = sizeof(Settings),
    .defaults = &(const Settings){.least_score = 0.3},
    .run = run,
};

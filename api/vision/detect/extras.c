/* What some heads give beside a box: an angle, keypoints or a mask. */
#include <string.h>

#include "api/vision/detect/detector.h"
#include "api/vision/graph_hints.h"
#include "api/vision/pose/skeletons.h"

enum { COCO_KEYPOINTS = 17, MOST_KEYPOINTS = 1 << 16 };

/* One class and COCO's keypoints, in a table or a list: too particular a shape to be chance. */
static bool has_coco_pose_shape(const Output *output)
{
    return output && output->shape.rank == 3 &&
           (output->shape.dims[1] == BOX_NUMBERS + 1 + 3 * COCO_KEYPOINTS ||
            output->shape.dims[2] == LIST_NUMBERS + 3 * COCO_KEYPOINTS);
}

static const char *keypoint_shape(const karat_vision *vision, Settings settings)
{
    const char *shape = setting_text(settings, "keypoint-shape");
    shape = shape ? shape : karat_model_metadata(vision->model, "kpt_shape");
    bool for_pose = vision->task == KARAT_POSE || declares_task(vision->model, "pose");
    return !shape && for_pose && has_coco_pose_shape(vision->outputs) ? "17,3" : shape;
}

bool detects_keypoints(const karat_vision *vision, Settings settings)
{
    return keypoint_shape(vision, settings) != NULL;
}

static Status read_keypoint_shape(const char *text, Extras *extras)
{
    const karat_setting shape = {"keypoint-shape", text};
    double sizes[2] = {0, 0};
    int count = 0;
    Status status = setting_numbers((Settings){&shape, 1}, shape.name, "[](), x", 2, sizes, &count);
    if (status != STATUS_OK || (sizes[1] != 2 && sizes[1] != 3) || sizes[0] < 1 ||
        sizes[0] > MOST_KEYPOINTS || sizes[0] != floor(sizes[0]))
        return fail(STATUS_BAD_INPUT,
                    "--keypoint-shape takes the number of keypoints and then 2 or 3, as in 17,3, "
                    "not \"%s\"",
                    text);
    *extras = (Extras){.kind = EXTRA_KEYPOINTS,
                       .count = (int)(sizes[0] * sizes[1]),
                       .keypoint_numbers = (int)sizes[1]};
    return STATUS_OK;
}

static const Output *only_output_of_rank(const karat_vision *vision, int rank)
{
    const Output *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < vision->output_count; i++)
        if (vision->outputs[i].shape.rank == rank) {
            found = &vision->outputs[i];
            count++;
        }
    return count == 1 ? found : NULL;
}

/* Maps are prototypes if each prediction has room for a weight for each of them. */
static const Output *find_prototypes(const karat_vision *vision)
{
    const Output *maps = only_output_of_rank(vision, 4), *rows = only_output_of_rank(vision, 3);
    Table table;
    if (!maps || !rows || shape_count(&maps->shape) == 0)
        return NULL;
    int64_t count = maps->shape.dims[1];
    bool in_table = find_table(vision, &table) && table.columns > BOX_NUMBERS + count &&
                    (vision->output_count == 2 || fills_grids(vision->format.size, table.rows));
    bool declared = declares_task(vision->model, "segment");
    return in_table || declared || rows->shape.dims[2] == LIST_NUMBERS + count ? maps : NULL;
}

Status recognise_extras(karat_vision *vision, Settings settings, Head head, Extras *extras)
{
    const karat_model *model = vision->model;
    const char *first = vision->outputs->name, *keypoints = keypoint_shape(vision, settings);
    const Output *prototypes = find_prototypes(vision);
    bool turns_boxes = tail_has(model, first, "Cos") && tail_has(model, first, "Sin");
    if (head == HEAD_YOLOV8_OBB || declares_task(model, "obb") || turns_boxes)
        *extras = (Extras){.kind = EXTRA_ANGLE, .count = 1};
    else if (keypoints)
        return read_keypoint_shape(keypoints, extras);
    else if (prototypes)
        *extras = (Extras){.kind = EXTRA_MASK_WEIGHTS,
                           .count = (int)prototypes->shape.dims[1],
                           .masks = prototypes};
    return STATUS_OK;
}

/* A YOLO may be trained on any keypoints, so that only COCO's count suggests a skeleton. */
static Status name_keypoints(karat_vision *vision, Settings settings, size_t count)
{
    Labels names;
    TRY(keypoint_names_from_metadata(&vision->pool, vision->model, &names));
    TRY_ALLOCATE(vision->skeleton, pool_allocate(&vision->pool, 1, sizeof *vision->skeleton));
    TRY(choose_skeleton(&vision->pool, settings, count, vision->skeleton));
    if (setting_text(settings, "skeleton"))
        return STATUS_OK;
    bool is_coco = count == COCO_KEYPOINTS;
    for (size_t i = 0; is_coco && names.count == count && i < count; i++)
        is_coco = strcmp(names.names[i], vision->skeleton->keypoint_names[i]) == 0;
    if (is_coco)
        return STATUS_OK;
    if (names.count != count)
        TRY(labels_from_numbers(&vision->pool, count, &names));
    *vision->skeleton =
        (karat_skeleton){.name = "unknown", .keypoint_count = count, .keypoint_names = names.names};
    return STATUS_OK;
}

Status announce_extras(karat_vision *vision, Settings settings, const Extras *extras)
{
    vision->gives = KARAT_GIVES_BOXES;
    if (extras->kind == EXTRA_ANGLE) {
        vision->gives |= KARAT_GIVES_ANGLES;
        SUMMARISE(vision, ", oriented boxes");
    } else if (extras->kind == EXTRA_KEYPOINTS) {
        vision->gives |= KARAT_GIVES_KEYPOINTS;
        TRY(name_keypoints(vision, settings, extras->count / extras->keypoint_numbers));
        SUMMARISE(vision, ", skeleton %s, %zu keypoints", vision->skeleton->name,
                  vision->skeleton->keypoint_count);
    } else if (extras->masks) {
        vision->gives |= KARAT_GIVES_MASKS;
        SUMMARISE(vision, ", masks from \"%s\"", extras->masks->name);
    }
    return STATUS_OK;
}

static Status collect_keypoints(karat_vision *vision, const Detector *detector)
{
    size_t count = vision->skeleton->keypoint_count;
    TRY_ALLOCATE(vision->keypoints, pool_allocate(&vision->results, vision->finding_count,
                                                  count * sizeof(karat_keypoint)));
    Placement placement = detector->placement;
    if (detector->units == UNITS_FRACTIONS) {
        placement.x.scale /= vision->format.size.width;
        placement.x.offset /= vision->format.size.width;
        placement.y.scale /= vision->format.size.height;
        placement.y.offset /= vision->format.size.height;
    }
    for (size_t i = 0; i < vision->finding_count; i++)
        decode_keypoints(detector->numbers + i * detector->extras.count, count,
                         detector->extras.keypoint_numbers, &placement, detector->photo,
                         vision->keypoints + i * count);
    vision->pose_count = vision->finding_count;
    return STATUS_OK;
}

Status collect_extras(karat_vision *vision, Detector *detector)
{
    const Extras *extras = &detector->extras;
    if (extras->kind == EXTRA_NONE)
        return STATUS_OK;
    TRY_ALLOCATE(detector->numbers, pool_allocate(&vision->results, vision->finding_count,
                                                  extras->count * sizeof(float)));
    for (size_t i = 0; i < vision->finding_count; i++)
        for (int k = 0; k < extras->count; k++)
            detector->numbers[i * extras->count + k] =
                at(&extras->table, detector->sources[i].row, k);
    if (extras->kind == EXTRA_KEYPOINTS)
        return collect_keypoints(vision, detector);
    if (!extras->masks || vision->finding_count == 0)
        return STATUS_OK;
    const Shape *shape = &extras->masks->shape;
    if (shape->rank != 4 || shape_count(shape) == 0 ||
        (extras->kind == EXTRA_MASK_WEIGHTS && shape->dims[1] != extras->count))
        return WRONG_OUTPUTS(vision, detector->head, "the masks that the model declares");
    return pipeline_hold_values(vision, extras->masks, &detector->masks);
}

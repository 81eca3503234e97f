/* Top-down pose: the region around each box goes through the model, which gives a heatmap of that
 * region for each keypoint. A one-stage model is a detector: see detect/yolo_pose.c. */
#include <math.h>
#include <string.h>

#include "api/vision/pipeline.h"
#include "api/vision/pose/heatmap.h"
#include "api/vision/pose/skeletons.h"

static Status not_heatmaps(const Output *output)
{
    return fail(STATUS_BAD_INPUT,
                "output \"%s\" has shape %s, not boxes x keypoints x height x width (--tensor "
                "chooses another; a YOLO-pose with no metadata needs --keypoint-shape)",
                output->name, shape_text(&output->shape).text);
}

static Status one_stage_setup(karat_vision *vision, Settings settings)
{
    TRY(detect_setup(vision, settings));
    if (!(vision->gives & KARAT_GIVES_KEYPOINTS))
        return fail(STATUS_BAD_INPUT, "the model's outputs have no room for its keypoints");
    return STATUS_OK;
}

static Status check_top_down_settings(Settings settings)
{
    for (const char *const *name = DETECT_SETTINGS; *name; name++)
        if (setting_text(settings, *name) && strcmp(*name, "tensor") != 0 &&
            strcmp(*name, "skeleton") != 0)
            return fail(STATUS_BAD_INPUT,
                        "this model finds no boxes itself, so options such as --%s need --detector",
                        *name);
    if (setting_text(settings, "letterbox") || setting_text(settings, "crop"))
        return fail(STATUS_BAD_INPUT,
                    "pose crops around each box: it takes no --letterbox or --crop");
    return STATUS_OK;
}

Status pose_setup(karat_vision *vision, Settings settings)
{
    if (detects_keypoints(vision, settings))
        return one_stage_setup(vision, settings);
    TRY(pipeline_connect(vision, settings, (Size){.width = 192, .height = 256}));
    TRY(pipeline_keep_outputs(vision, vision->outputs, NULL));
    TRY(pipeline_learn_shapes(vision, 1));
    if (vision->outputs->shape.rank != 4) {
        TRY(pipeline_learn_shapes(vision, MAX_RANK));
        return detects_keypoints(vision, settings) ? one_stage_setup(vision, settings)
                                                   : not_heatmaps(vision->outputs);
    }
    TRY(check_top_down_settings(settings));

    karat_skeleton *skeleton;
    TRY_ALLOCATE(skeleton, pool_allocate(&vision->pool, 1, sizeof *skeleton));
    vision->skeleton = skeleton;
    vision->gives = KARAT_GIVES_KEYPOINTS;
    TRY(choose_skeleton(&vision->pool, settings, vision->outputs->shape.dims[1], skeleton));
    bool could_be_animal =
        !setting_text(settings, "skeleton") && strcmp(skeleton->name, "coco") == 0;
    SUMMARISE(vision, "skeleton %s, %zu keypoints%s; crops of ", skeleton->name,
              skeleton->keypoint_count, could_be_animal ? " (for animals, --skeleton ap10k)" : "");

    TRY(choose_recipe(&vision->format, settings, PRESET_IMAGENET, &vision->recipe));
    describe_values(&vision->format, &vision->recipe, vision->summary, sizeof vision->summary);
    return STATUS_OK;
}

/* A heatmap's first and last pixels lie on the input's first and last. */
static float heatmap_to_photo(const Axis *axis, float position, int64_t map_length,
                              int input_length)
{
    return (float)to_photo(axis, position * (input_length - 1.0) / (double)(map_length - 1));
}

static Status run_batch(karat_vision *vision, const karat_image *photo, const Placement *regions,
                        size_t count, karat_keypoint *keypoints)
{
    TRY(pipeline_run(vision, photo, regions, count));
    const karat_skeleton *skeleton = vision->skeleton;
    const Output *output = vision->outputs;
    const int64_t *dims = output->shape.dims;
    if (output->shape.rank != 4 || dims[0] < (int64_t)count ||
        dims[1] != (int64_t)skeleton->keypoint_count || dims[2] < 2 || dims[3] < 2)
        return not_heatmaps(output);

    Size input = vision->format.size;
    Heatmap map = {output->values, dims[2], dims[3]};
    for (const Placement *region = regions; region < regions + count; region++) {
        size_t blank = 0;
        for (size_t k = 0; k < skeleton->keypoint_count; k++) {
            karat_keypoint peak = find_peak(&map);
            if (!isfinite(peak.score)) { /* the middle of the box is on the photo, at least */
                peak = (karat_keypoint){(float)(map.width - 1) / 2, (float)(map.height - 1) / 2, 0};
                blank++;
            }
            peak.x = heatmap_to_photo(&region->x, peak.x, map.width, input.width);
            peak.y = heatmap_to_photo(&region->y, peak.y, map.height, input.height);
            *keypoints++ = peak;
            map.values += map.height * map.width;
        }
        if (blank == skeleton->keypoint_count)
            return fail(STATUS_BAD_INPUT, "output \"%s\" gives NaN or infinity for every keypoint",
                        output->name);
        if (blank && !*vision->warning)
            WARN(vision,
                 "output \"%s\" gives NaN or infinity for %zu of the %zu keypoints, which get a "
                 "score of 0",
                 output->name, blank, skeleton->keypoint_count);
    }
    if (!*vision->warning && count_nans(output))
        WARN(vision, "output \"%s\" has NaN in places, so keypoints may be wrong", output->name);
    return STATUS_OK;
}

static Status check_box(karat_box box)
{
    float width = box.right - box.left, height = box.bottom - box.top;
    if (!(width > 0 && height > 0 && isfinite(width + height)))
        return fail(STATUS_BAD_INPUT, "the box %g,%g,%g,%g has no area: give left,top,right,bottom",
                    box.left, box.top, box.right, box.bottom);
    return STATUS_OK;
}

static Status pose(karat_vision *vision, const karat_image *photo, const karat_box *boxes,
                   size_t count)
{
    TRY(pipeline_begin(vision, KARAT_POSE, photo));
    if (vision->gives & KARAT_GIVES_BOXES)
        return fail(STATUS_BAD_INPUT, "this model finds its own boxes, and takes none");
    size_t points = vision->skeleton->keypoint_count;
    Placement *regions;
    TRY_ALLOCATE(regions, pool_allocate(&vision->results, count, sizeof *regions));
    TRY_ALLOCATE(vision->keypoints,
                 pool_allocate(&vision->results, count, points * sizeof(karat_keypoint)));
    for (size_t i = 0; i < count; i++) {
        TRY(check_box(boxes[i]));
        regions[i] = place_region(image_size(photo), vision->format.size, boxes[i]);
    }

    size_t batch = vision->format.batch < 0 ? count : (size_t)vision->format.batch;
    for (size_t done = 0; done < count; done += batch)
        TRY(run_batch(vision, photo, regions + done, count - done < batch ? count - done : batch,
                      vision->keypoints + done * points));
    vision->pose_count = count;
    return STATUS_OK;
}

karat_status karat_pose(karat_vision *vision, const karat_image *image, const karat_box *boxes,
                        size_t box_count)
{
    return (karat_status)pose(vision, image, boxes, box_count);
}

const karat_skeleton *karat_vision_skeleton(const karat_vision *vision)
{
    return vision->skeleton;
}

const karat_keypoint *karat_vision_keypoints(const karat_vision *vision, size_t box_index)
{
    if (box_index >= vision->pose_count)
        return NULL;
    return vision->keypoints + box_index * karat_vision_skeleton(vision)->keypoint_count;
}

/* From a photo to an answer: detection, pose, depth and classes. Include karat.h, not this file.
 *
 * Positions are in pixels of the photo, from its top left corner. docs/vision.md describes each
 * family's preprocessing and decoding. */
#ifndef KARAT_VISION_H
#define KARAT_VISION_H

#ifdef __cplusplus
extern "C" {
#endif

/* Three bytes a pixel: red, green, blue. With the setting "bits" at 16, they are three uint16_t. */
typedef struct {
    const uint8_t *pixels;
    int width, height;
    size_t row_bytes; /* from one row to the next; 0 means that they are packed */
} karat_image;

typedef struct {
    float left, top, right, bottom;
} karat_box;

/* Overrides a choice that Karat would make from the model. Names and values are those of the
 * command's flags, and messages spell them so: {"conf", "0.5"} is --conf 0.5.
 *
 *   any input  preprocess   yolov5, yolox, yolox-legacy, kneron, detr, rtdetr, torchvision,
 *                           imagenet, imagenet-crop, unit, unit-crop, raw or raw16
 *              size         "640", or height by width: "384x640"
 *              letterbox    center, top-left or none
 *              crop         the share of the photo's shorter side to keep: "0.875"
 *              pad          the grey of the padding, from 0 to 255
 *              mean, std    one number or three: "0.485,0.456,0.406"
 *              divisor      the input is (pixel / divisor - mean) / std
 *              channels     rgb or bgr
 *              layout       nchw or nhwc
 *              bits         of each sample of a karat_image: 8 (the default) or 16
 *   any task   tensor       the output to read, where the model has several
 *   detect, and pose with a one-stage model
 *              head         yolov5, yolov5-sigmoid, yolov5-decoded, yolox, yolox-decoded, yolov8,
 *                           yolov8-obb, detr, deformable-detr, rtdetr or nms
 *              anchors      width,height pairs in pixels, from the finest grid to the coarsest
 *              columns      of a list of final boxes: "x1,y1,x2,y2,score,class" or "cx,cy,w,h,..."
 *              box-units    pixels, or fractions of the input's size
 *              keypoint-shape   of a YOLO-pose with no metadata: "17,3"
 *              evaluation   "1": the thresholds default to those of the family's validation
 *              multi-label  "1": a box stands for each class that passes; "0": for its best
 *              max-candidates   the most boxes that go into NMS (no limit)
 *              conf, iou    the least score (0.25); the most overlap (0.45)
 *              classes      the numbers or names to keep: "person,2"
 *              agnostic     "1": boxes of different classes suppress each other too
 *   detect and classify
 *              top-k        the most results (300; 5 classes)
 *              labels       the class names themselves, one to a line
 *   pose       skeleton     coco, coco_25, wholebody, mpii, aic, ap10k or apt36k */
typedef struct {
    const char *name, *value;
} karat_setting;

/* A tensor for `input` (see karat_model_input), by default RGB from 0 to 1, stretched to the
 * input's size. `summary` may be NULL; otherwise it receives a line that says what was done, to
 * pass to karat_free. */
KARAT_API karat_status karat_image_to_tensor(const karat_image *image,
                                             const karat_value_info *input,
                                             const karat_setting *settings, size_t setting_count,
                                             karat_tensor **tensor, char **summary);

/* ---- A session with the steps before and after it */

typedef struct karat_vision karat_vision;

typedef enum { KARAT_DETECT, KARAT_POSE, KARAT_DEPTH, KARAT_CLASSIFY } karat_task;

/* Works out how to feed the model and how to read it, which takes one run if the model does not
 * declare its output sizes. The session must outlive the result, which feeds its first image input
 * and selects its outputs; any other input is yours to feed beforehand. DETR's pixel_mask and
 * orig_target_sizes are fed for you if you have not. */
KARAT_API karat_status karat_vision_create(karat_session *session, karat_task task,
                                           const karat_setting *settings, size_t setting_count,
                                           karat_vision **vision);
KARAT_API void karat_vision_free(karat_vision *vision);

/* What was chosen, in a line for people to read. */
KARAT_API const char *karat_vision_summary(const karat_vision *vision);

/* What to try if a detector finds nothing, or NULL. */
KARAT_API const char *karat_vision_advice(const karat_vision *vision);

/* What the model gives for each object, as a sum of these. */
enum {
    KARAT_GIVES_BOXES = 1, /* through karat_detect, even if the task is KARAT_POSE */
    KARAT_GIVES_ANGLES = 2,
    KARAT_GIVES_MASKS = 4,
    KARAT_GIVES_KEYPOINTS = 8
};
KARAT_API unsigned karat_vision_gives(const karat_vision *vision);

/* Changes the setting "bits" for the images that follow. */
KARAT_API karat_status karat_vision_set_bits(karat_vision *vision, int bits);

/* What is wrong with part of the last result, such as NaN in some of the model's predictions; or
 * NULL. A result that NaN spoils entirely is an error. */
KARAT_API const char *karat_vision_warning(const karat_vision *vision);

/* Each task below needs a karat_vision made for it. Its results last until the next call, and an
 * index past the end gives NULL. */

/* ---- Detection and classes */

typedef struct {
    int class_index;
    float score;
    const char *label; /* the class's name, or else its number */
    karat_box box;     /* within the photo; for karat_classify, all of it */
} karat_finding;

/* Both leave `*count` findings, best first. */
KARAT_API karat_status karat_detect(karat_vision *vision, const karat_image *image, size_t *count);
KARAT_API karat_status karat_classify(karat_vision *vision, const karat_image *image,
                                      size_t *count);
KARAT_API const karat_finding *karat_vision_finding(const karat_vision *vision, size_t index);

/* A box turned clockwise about its centre, by `angle` in radians. It may leave the photo. */
typedef struct {
    float x, y, width, height, angle;
    float corners[4][2]; /* x and y, in order around it */
} karat_oriented_box;

/* NULL without KARAT_GIVES_ANGLES. The finding's own box is the upright one around it. */
KARAT_API const karat_oriented_box *karat_vision_oriented_box(const karat_vision *vision,
                                                              size_t index);

/* A window on the photo, outside which no pixel belongs to the object. */
typedef struct {
    int left, top, width, height;
    const uint8_t *pixels; /* height x width: 1 for the object, 0 for the rest */
} karat_mask;

/* Makes the mask of a finding, which lasts until the next one is made. It is NULL without
 * KARAT_GIVES_MASKS. */
KARAT_API karat_status karat_vision_mask(karat_vision *vision, size_t index,
                                         const karat_mask **mask);

/* The number of classes that have names, and each name. */
KARAT_API size_t karat_vision_label_count(const karat_vision *vision);
KARAT_API const char *karat_vision_label(const karat_vision *vision, size_t class_index);

/* ---- Pose */

typedef struct {
    float x, y, score;
} karat_keypoint;

typedef struct {
    const char *name; /* "coco"; "unknown", with numbers for names, if none has this many points */
    size_t keypoint_count, limb_count;
    const char *const *keypoint_names;
    const int *limbs; /* two keypoint indices for each limb */
    int of_animals;
} karat_skeleton;

/* Finds one pose in each box, all in one batch where the model allows it. A one-stage model, such
 * as YOLO-pose, has KARAT_GIVES_BOXES and takes none: call karat_detect instead. */
KARAT_API karat_status karat_pose(karat_vision *vision, const karat_image *image,
                                  const karat_box *boxes, size_t box_count);

/* NULL without KARAT_GIVES_KEYPOINTS. */
KARAT_API const karat_skeleton *karat_vision_skeleton(const karat_vision *vision);

/* The skeleton's keypoint_count points for one box, or for one finding. */
KARAT_API const karat_keypoint *karat_vision_keypoints(const karat_vision *vision,
                                                       size_t box_index);

/* ---- Depth */

/* A float32 map with the photo's height and width, in the model's units. The caller frees it.
 * A pixel is NaN or infinite where the model's is, and karat_vision_warning counts those. */
KARAT_API karat_status karat_depth(karat_vision *vision, const karat_image *image,
                                   karat_tensor **map);

#ifdef __cplusplus
}
#endif

#endif

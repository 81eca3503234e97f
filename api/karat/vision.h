/* From a photo to an answer: detection, pose, depth and classes. Include karat.h, not this file.
 *
 * Positions are in pixels of the photo, from its top left corner. docs/vision.md describes each
 * family's preprocessing and decoding. */
#ifndef KARAT_VISION_H
#define KARAT_VISION_H

#ifdef __cplusplus
extern "C" {
#endif

/* Three bytes a pixel: red, green, blue. */
typedef struct {
    const uint8_t *pixels;
    int width, height;
    size_t row_bytes; /* from one row to the next; 0 means 3 * width */
} karat_image;

typedef struct {
    float left, top, right, bottom;
} karat_box;

/* Overrides a choice that Karat would make from the model. Names and values are those of the
 * command's flags, and messages spell them so: {"conf", "0.5"} is --conf 0.5.
 *
 *   any input  preprocess   yolov5, yolox, yolox-legacy, kneron, imagenet, imagenet-crop, unit,
 *                           unit-crop or raw
 *              size         "640", or height by width: "384x640"
 *              letterbox    center, top-left or none
 *              crop         the share of the photo's shorter side to keep: "0.875"
 *              pad          the grey of the padding, from 0 to 255
 *              mean, std    one number or three: "0.485,0.456,0.406"
 *              divisor      the input is (pixel / divisor - mean) / std
 *              channels     rgb or bgr
 *              layout       nchw or nhwc
 *   any task   tensor       the output to read, where the model has several
 *   detect     head         yolov5, yolov5-sigmoid, yolov5-decoded, yolox, yolox-decoded, yolov8
 *                           or nms
 *              anchors      width,height pairs in pixels, from the finest grid to the coarsest
 *              columns      of a model with NMS inside: "batch,x1,y1,x2,y2,class,score"
 *              box-units    pixels, or fractions of the input's size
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
 * and selects its outputs; any other input is yours to feed beforehand. */
KARAT_API karat_status karat_vision_create(karat_session *session, karat_task task,
                                           const karat_setting *settings, size_t setting_count,
                                           karat_vision **vision);
KARAT_API void karat_vision_free(karat_vision *vision);

/* What was chosen, in a line for people to read. */
KARAT_API const char *karat_vision_summary(const karat_vision *vision);

/* What to try if a detector finds nothing, or NULL. */
KARAT_API const char *karat_vision_advice(const karat_vision *vision);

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

/* Finds one pose in each box, all in one batch where the model allows it. */
KARAT_API karat_status karat_pose(karat_vision *vision, const karat_image *image,
                                  const karat_box *boxes, size_t box_count);
KARAT_API const karat_skeleton *karat_vision_skeleton(const karat_vision *vision);

/* The skeleton's keypoint_count points for one box. */
KARAT_API const karat_keypoint *karat_vision_keypoints(const karat_vision *vision,
                                                       size_t box_index);

/* ---- Depth */

/* A float32 map with the photo's height and width, in the model's units. The caller frees it. */
KARAT_API karat_status karat_depth(karat_vision *vision, const karat_image *image,
                                   karat_tensor **map);

#ifdef __cplusplus
}
#endif

#endif

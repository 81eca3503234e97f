/* The forms in which exporters write a head. Each form is checked once against the outputs' shapes,
 * and read after each run. */
#ifndef KARAT_API_VISION_DETECT_DETECTOR_H
#define KARAT_API_VISION_DETECT_DETECTOR_H

#include "api/vision/detect/nms.h"
#include "api/vision/pipeline.h"

typedef enum {
    HEAD_YOLOV5,
    HEAD_YOLOV5_SIGMOID,
    HEAD_YOLOV5_DECODED,
    HEAD_YOLOX,
    HEAD_YOLOX_DECODED,
    HEAD_YOLOV8,
    HEAD_NMS,
    HEAD_UNKNOWN
} Head;

extern const char *const HEAD_NAMES[];

/* How a model gives the head's numbers. */
typedef struct {
    /* Finds the head's outputs. Leaves its own state in `*layout`, and the number of classes, or 0
     * if the outputs do not show it, in `*class_count`. */
    Status (*setup)(karat_vision *vision, Settings settings, Head head, void **layout,
                    int *class_count);
    Status (*read)(karat_vision *vision, Head head, const void *layout, Candidates *found);
} Form;

extern const Form MAPS_FORM;  /* maps.c: a tensor for each grid */
extern const Form TABLE_FORM; /* table.c: one tensor with the cells of all grids */
extern const Form LIST_FORM;  /* list.c: final boxes, from a model with NMS inside */

/* The first output with three axes, as a table of its first image; NULL if there is none. */
const Output *find_table(const karat_vision *vision, Table *table);

/* Grids of doubling stride. */
typedef struct {
    int first_stride, count;
} Pyramid;

/* The usual pyramid with this many cells over the input. Its count is 0 if there is none. */
Pyramid pyramid_with_cells(Size input, int64_t cells);

/* Fails, and says how to settle it, if the model could have more than one head. `named_classes` is
 * the number of class names at hand, or 0. */
Status recognise_head(const karat_vision *vision, size_t named_classes, Head *head);
Preset usual_preset(const karat_vision *vision, Head head);

/* "a" 1x3x80x80x85, "b" ... */
typedef struct {
    char text[256];
} OutputsText;
OutputsText outputs_text(const karat_vision *vision);

/* Fails with "--head NAME needs `needs`", and the outputs that there are. */
#define WRONG_OUTPUTS(vision, head, needs)                                                        \
    fail(STATUS_BAD_INPUT, "--head %s needs %s, but the model gives %s", HEAD_NAMES[head], needs, \
         outputs_text(vision).text)

Status make_room(karat_vision *vision, int64_t rows, Candidates *found);

#endif

/* What the parts of a detector share. recognise.c tells the head, a reader finds the head's numbers
 * in the model's outputs, and extras.c and masks.c add what some heads give beside a box. */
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
    HEAD_YOLOV8_OBB,
    HEAD_DETR,
    HEAD_DEFORMABLE_DETR,
    HEAD_RTDETR,
    HEAD_NMS,
    HEAD_UNKNOWN
} Head;

extern const char *const HEAD_NAMES[];

enum { YOLOV5_ANCHORS = 3 }; /* to a cell, unless --anchors says otherwise */
enum { LIST_NUMBERS = 6 };   /* of a final box: the box, its score and its class */

/* A row for each prediction, whichever way the tensor stores them. */
typedef struct {
    const float *values;
    int64_t rows, columns;
    int64_t row_step, column_step;
} Table;

static inline float at(const Table *table, int64_t row, int64_t column)
{
    return table->values[row * table->row_step + column * table->column_step];
}

/* What a prediction has beside its box and its scores. */
typedef enum {
    EXTRA_NONE,
    EXTRA_ANGLE,
    EXTRA_KEYPOINTS,
    EXTRA_MASK_WEIGHTS, /* of the prototypes in `masks` */
    EXTRA_OWN_MASK      /* one of `masks` */
} ExtraKind;

typedef struct {
    ExtraKind kind;
    int count;            /* of the numbers with which each prediction ends */
    int keypoint_numbers; /* 2 or 3 */
    const Output *masks;
    Table table; /* those numbers, from the last run */
} Extras;

typedef enum { UNITS_UNSAID = -1, UNITS_PIXELS, UNITS_FRACTIONS } Units;

typedef struct Detector Detector;

/* One of the ways in which exporters write a head. */
typedef struct {
    /* Checks the outputs' shapes once, and fills in the detector's `layout` and `class_count`. */
    Status (*setup)(karat_vision *vision, Settings settings, Detector *detector);
    /* Proposes the candidates, after each run. */
    Status (*read)(karat_vision *vision, Detector *detector, Candidates *found);
} Reader;

extern const Reader MAPS_READER;    /* a tensor for each grid */
extern const Reader TABLE_READER;   /* one tensor with the cells of all grids */
extern const Reader QUERIES_READER; /* DETR and its kin */
extern const Reader LIST_READER;    /* final boxes, from a model with NMS inside */

struct Detector {
    Head head;
    const Reader *reader;
    void *layout;    /* the reader's own */
    int class_count; /* 0 if unknown */
    Extras extras;
    Units units;
    bool on_grid;         /* the predictions are as many as a YOLO's cells */
    bool guessed_corners; /* nothing says that a list's boxes are corners, and not centres */

    float score_threshold;
    bool multi_label;
    Suppression suppression;
    int *wanted; /* the classes to keep; all, if there are none */
    size_t wanted_count;

    /* Of the last photo. */
    Size photo;
    Placement placement;
    Candidate *sources; /* one for each finding */
    float *numbers;     /* findings x extras.count */
    const float *masks;
};

/* ---- The outputs */

/* The first output with three axes, as a table of its first image; NULL if there is none. */
const Output *find_table(const karat_vision *vision, Table *table);

/* Two outputs, batch x queries x classes and batch x queries x 4. False if there are none such. */
bool find_scores_and_boxes(const karat_vision *vision, const Output **scores, const Output **boxes);

/* Grids of doubling stride. */
typedef struct {
    int first_stride, count;
} Pyramid;

/* The usual pyramid with this many cells over the input. Its count is 0 if there is none. */
Pyramid pyramid_with_cells(Size input, int64_t cells);

/* Whether there is one prediction for each cell of such a pyramid, or one for each anchor. */
bool fills_grids(Size input, int64_t predictions);

/* "a" 1x3x80x80x85, "b" ... */
typedef struct {
    char text[256];
} OutputsText;
OutputsText outputs_text(const karat_vision *vision);

/* Fails with "--head NAME needs `needs`", and the outputs that there are. */
#define WRONG_OUTPUTS(vision, head, needs)                                                        \
    fail(STATUS_BAD_INPUT, "--head %s needs %s, but the model gives %s", HEAD_NAMES[head], needs, \
         outputs_text(vision).text)

/* ---- recognise.c */

/* Fails, and says how to settle it, if the model could have more than one head. */
Status recognise_head(const karat_vision *vision, const Extras *extras, Head *head);

/* Whether the metadata is that of the ultralytics package, each of whose YOLOs gives YOLOv8's table
 * or a list. */
bool declares_ultralytics(const karat_model *model);

/* Whether it says that the model is that package's RT-DETR. */
bool declares_rtdetr(const karat_vision *vision);

/* Fails if the model's kind has no usual preprocessing, and the settings give none. */
Status usual_preset(const karat_vision *vision, Settings settings, const Detector *detector,
                    Preset *preset);

/* ---- extras.c */

/* From the settings, the metadata and the outputs. `head` is the one given, or HEAD_UNKNOWN. */
Status recognise_extras(karat_vision *vision, Settings settings, Head head, Extras *extras);

/* Tells callers, and the summary, what the findings will have. */
Status announce_extras(karat_vision *vision, Settings settings, const Extras *extras);

/* Gives each finding its keypoints, or keeps what its mask will be made from. */
Status collect_extras(karat_vision *vision, Detector *detector);

#endif

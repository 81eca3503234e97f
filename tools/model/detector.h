/* The options of a detector, for detect, eval and pose. */
#ifndef KARAT_TOOLS_MODEL_DETECTOR_H
#define KARAT_TOOLS_MODEL_DETECTOR_H

#include "tools/model/photo_job.h"

/* Zeros are the defaults. */
typedef struct {
    const char *conf, *iou, *top_k, *classes, *labels, *head, *anchors, *columns, *box_units;
    const char *max_candidates, *keypoint_shape;
    bool agnostic, multi_label, single_label, evaluation;
} DetectorOptions;

extern const Option detector_options[];

bool add_detector_settings(SettingList *settings, const DetectorOptions *options);

/* Its class, label, score and xyxy. */
json_t *json_detection(const karat_finding *finding);

/* For when the detector has found nothing in any photo. */
void give_advice(const karat_vision *detector);

#endif

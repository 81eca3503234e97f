#include "tools/model/detector.h"

const Option detector_options[] = {
    {"--conf SCORE", "the least score of a detection (default 0.25)", TEXT(DetectorOptions, conf)},
    {"--iou OVERLAP", "of two boxes that overlap more, only the better stays (default 0.45)",
     TEXT(DetectorOptions, iou)},
    {"--top-k N", "the most detections in an image (default 300)", TEXT(DetectorOptions, top_k)},
    {"--classes LIST", "keep only these, by name or number: person,2",
     TEXT(DetectorOptions, classes)},
    {"--agnostic", "let boxes of different classes suppress each other",
     FLAG(DetectorOptions, agnostic)},
    {"--labels FILE",
     "a class name on each line (default: the model's own, or COCO's for 80 classes)",
     TEXT(DetectorOptions, labels)},
    {"--head NAME", "yolov5, yolov5-sigmoid, yolov5-decoded, yolox, yolox-decoded, yolov8 or nms",
     TEXT(DetectorOptions, head)},
    {"--anchors W,H,...", "of an undecoded YOLOv5, in pixels, finest grid first",
     TEXT(DetectorOptions, anchors)},
    {"--columns LIST", "of a model with NMS inside, such as batch,x1,y1,x2,y2,class,score",
     TEXT(DetectorOptions, columns)},
    {"--box-units pixels|fractions", "of the boxes that the model gives (default pixels)",
     TEXT(DetectorOptions, box_units)},
    {0},
};

bool add_detector_settings(SettingList *settings, const DetectorOptions *options)
{
    DetectorOptions as_typed = *options;
    as_typed.labels = NULL; /* the library takes the file's text, not its path */
    add_text_options(settings, detector_options, &as_typed);
    add_setting(settings, "agnostic", options->agnostic ? "1" : NULL);
    return add_labels_file(settings, options->labels);
}

void give_advice(const karat_vision *detector)
{
    if (karat_vision_advice(detector))
        notice("nothing found: %s", karat_vision_advice(detector));
}

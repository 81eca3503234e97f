#include "tools/model/detector.h"

const Option detector_options[] = {
    {"--conf SCORE", "the least score of a detection (default 0.25)", TEXT(DetectorOptions, conf)},
    {"--iou OVERLAP", "of two boxes that overlap more, only the better stays (default 0.45)",
     TEXT(DetectorOptions, iou)},
    {"--top-k N", "the most detections in an image (default 300)", TEXT(DetectorOptions, top_k)},
    {"--multi-label", "keep every class of a box that passes --conf",
     FLAG(DetectorOptions, multi_label)},
    {"--single-label", "keep only its best class (the default, but for RT-DETR and its kin)",
     FLAG(DetectorOptions, single_label)},
    {"--max-candidates N", "only the best N boxes go into NMS (default: all)",
     TEXT(DetectorOptions, max_candidates)},
    {"--evaluation",
     "the options above default to those with which the model's family measures its mAP",
     FLAG(DetectorOptions, evaluation)},
    {"--classes LIST", "keep only these, by name or number: person,2",
     TEXT(DetectorOptions, classes)},
    {"--agnostic", "let boxes of different classes suppress each other",
     FLAG(DetectorOptions, agnostic)},
    {"--labels FILE",
     "a class name on each line (default: the model's own, or COCO's for 80 classes)",
     TEXT(DetectorOptions, labels)},
    {"--head NAME",
     "yolov5, yolov5-sigmoid, yolov5-decoded, yolox, yolox-decoded, yolov8, yolov8-obb, detr, "
     "deformable-detr, rtdetr or nms",
     TEXT(DetectorOptions, head)},
    {"--anchors W,H,...", "of an undecoded YOLOv5, in pixels, finest grid first",
     TEXT(DetectorOptions, anchors)},
    {"--columns LIST",
     "of a list of final boxes, such as batch,x1,y1,x2,y2,class,score or cx,cy,w,h,score,class",
     TEXT(DetectorOptions, columns)},
    {"--keypoint-shape K,2|K,3",
     "of a YOLO-pose with no metadata: its keypoints, and the numbers of each",
     TEXT(DetectorOptions, keypoint_shape)},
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
    add_setting(settings, "evaluation", options->evaluation ? "1" : NULL);
    add_setting(settings, "multi-label",
                options->multi_label    ? "1"
                : options->single_label ? "0"
                                        : NULL);
    if (options->multi_label && options->single_label)
        return fail("give --multi-label or --single-label, not both");
    return add_labels_file(settings, options->labels);
}

json_t *json_detection(const karat_finding *finding)
{
    return json_pack("{si so so so}", "class", finding->class_index, "label",
                     json_text(finding->label), "score", json_score(finding->score), "xyxy",
                     json_box(finding->box));
}

void give_advice(const karat_vision *detector)
{
    if (karat_vision_advice(detector))
        notice("nothing found: %s", karat_vision_advice(detector));
}

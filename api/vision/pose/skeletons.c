/* The keypoints of the data sets that ViTPose is trained on, and the limbs drawn between them. */
#include "api/vision/pose/skeletons.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* clang-format off */
#define BOTH(part) "left_" part, "right_" part
#define HEAD "nose", BOTH("eye"), BOTH("ear")
#define ARMS BOTH("shoulder"), BOTH("elbow"), BOTH("wrist")
#define LEGS BOTH("knee"), BOTH("ankle")
#define FOOT(side) side "_big_toe", side "_small_toe", side "_heel"
#define FOUR(stem) stem "1", stem "2", stem "3", stem "4"
#define EIGHT(stem) stem "0", FOUR(stem), stem "5", stem "6", stem "7"
#define TEN(stem) EIGHT(stem), stem "8", stem "9"
#define FACE TEN("face_"), TEN("face_1"), TEN("face_2"), TEN("face_3"), TEN("face_4"), \
             TEN("face_5"), EIGHT("face_6")
#define HAND(side) side "_hand_root", FOUR(side "_thumb"), FOUR(side "_forefinger"), \
                   FOUR(side "_middle_finger"), FOUR(side "_ring_finger"), FOUR(side "_pinky_finger")

#define HEAD_LIMBS 0,1, 0,2, 1,2, 1,3, 2,4
#define BODY_LIMBS HEAD_LIMBS, 3,5, 4,6, 5,6, 5,7, 7,9, 6,8, 8,10, 5,11, 6,12, 11,12, 11,13, 13,15, \
                   12,14, 14,16
#define FINGER_LIMBS(root, n) root,(n), (n),(n) + 1, (n) + 1,(n) + 2, (n) + 2,(n) + 3
#define HAND_LIMBS(root) FINGER_LIMBS(root, (root) + 1), FINGER_LIMBS(root, (root) + 5),  \
                         FINGER_LIMBS(root, (root) + 9), FINGER_LIMBS(root, (root) + 13), \
                         FINGER_LIMBS(root, (root) + 17)

static const char *const COCO[] = {HEAD, ARMS, BOTH("hip"), LEGS};
static const int COCO_LIMBS[] = {BODY_LIMBS};

static const char *const COCO_25[] = {HEAD, "neck", ARMS, BOTH("hip"), "hip", LEGS, FOOT("left"),
                                      FOOT("right")};
static const int COCO_25_LIMBS[] = {HEAD_LIMBS, 0,5, 5,6, 6,8, 8,10, 5,7, 7,9, 9,11, 5,14,
                                    14,12, 12,15, 15,17, 17,21, 21,19, 19,20,
                                    14,13, 13,16, 16,18, 18,24, 24,22, 22,23};

static const char *const WHOLEBODY[] = {HEAD, ARMS, BOTH("hip"), LEGS, FOOT("left"), FOOT("right"),
                                        FACE, HAND("left"), HAND("right")};
static const int WHOLEBODY_LIMBS[] = {BODY_LIMBS, 15,17, 15,18, 15,19, 16,20, 16,21, 16,22,
                                      HAND_LIMBS(91), HAND_LIMBS(112)};

static const char *const MPII[] = {
    "right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle", "pelvis",
    "thorax", "upper_neck", "head_top", "right_wrist", "right_elbow", "right_shoulder",
    "left_shoulder", "left_elbow", "left_wrist"};
static const int MPII_LIMBS[] = {0,1, 1,2, 2,6, 6,3, 3,4, 4,5, 6,7, 7,8, 8,9, 7,12, 12,11, 11,10,
                                 7,13, 13,14, 14,15};

static const char *const AIC[] = {
    "right_shoulder", "right_elbow", "right_wrist", "left_shoulder", "left_elbow", "left_wrist",
    "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle", "head_top",
    "neck"};
static const int AIC_LIMBS[] = {12,13, 13,0, 0,1, 1,2, 13,3, 3,4, 4,5, 0,6, 6,7, 7,8, 3,9, 9,10,
                                10,11, 6,9};

static const char *const ANIMAL[] = {
    /* NOLINTNEXTLINE(bugprone-suspicious-missing-comma): BOTH joins strings */
    BOTH("eye"), "nose", "neck", "tail_root", "left_shoulder", "left_elbow", "left_front_paw",
    "right_shoulder", "right_elbow", "right_front_paw", "left_hip", "left_knee", "left_back_paw",
    "right_hip", "right_knee", "right_back_paw"};
static const int ANIMAL_LIMBS[] = {0,1, 0,2, 1,2, 2,3, 3,4, 3,5, 5,6, 6,7, 3,8, 8,9, 9,10,
                                   4,11, 11,12, 12,13, 4,14, 14,15, 15,16};

#define SKELETON(name, points, of_animals) \
    {name, COUNT(points), COUNT(points##_LIMBS) / 2, points, points##_LIMBS, of_animals}

static const karat_skeleton SKELETONS[] = {
    SKELETON("coco", COCO, 0),
    SKELETON("coco_25", COCO_25, 0),
    SKELETON("wholebody", WHOLEBODY, 0),
    SKELETON("mpii", MPII, 0),
    SKELETON("aic", AIC, 0),
    SKELETON("ap10k", ANIMAL, 1),
    SKELETON("apt36k", ANIMAL, 1),
};
/* clang-format on */

Status choose_skeleton(Pool *pool, Settings settings, size_t keypoint_count,
                       karat_skeleton *skeleton)
{
    const char *names[COUNT(SKELETONS) + 1] = {0};
    int choice = -1;
    for (int i = COUNT(SKELETONS) - 1; i >= 0; i--) {
        names[i] = SKELETONS[i].name;
        if (SKELETONS[i].keypoint_count == keypoint_count)
            choice = i;
    }
    TRY(setting_choice(settings, "skeleton", names, &choice));
    if (choice < 0) {
        Labels numbers;
        TRY(labels_from_numbers(pool, keypoint_count, &numbers));
        *skeleton = (karat_skeleton){
            .name = "unknown", .keypoint_count = keypoint_count, .keypoint_names = numbers.names};
        return STATUS_OK;
    }
    *skeleton = SKELETONS[choice];
    if (skeleton->keypoint_count != keypoint_count)
        return fail(STATUS_BAD_INPUT, "--skeleton %s has %zu keypoints, but the model gives %zu",
                    skeleton->name, skeleton->keypoint_count, keypoint_count);
    return STATUS_OK;
}

/* From a photo to a model's input: what to do, and doing it. */
#ifndef KARAT_API_VISION_PREPROCESS_H
#define KARAT_API_VISION_PREPROCESS_H

#include "api/vision/placement.h"
#include "api/vision/settings.h"

enum { LARGEST_SIDE = 1 << 16 }; /* of an input, in pixels */

typedef enum {
    PRESET_YOLOV5,
    PRESET_YOLOX,
    PRESET_YOLOX_LEGACY,
    PRESET_KNERON,
    PRESET_IMAGENET,
    PRESET_IMAGENET_CROP,
    PRESET_UNIT,
    PRESET_UNIT_CROP,
    PRESET_RAW,
    PRESET_RAW16,
    PRESET_DETR,
    PRESET_RTDETR,
    PRESET_TORCHVISION
} Preset;

/* input = (pixel / divisor - mean) / std, with a mean and a std for each of the input's channels.
 * A pixel runs from 0 to 255 whatever the photo's depth, and 16 bits give it a fraction. */
typedef struct {
    double divisor, mean[3], std[3];
    bool is_wide; /* pixels run from 0 to 65535 instead */
} Normalisation;

/* What the model's input looks like. */
typedef struct {
    karat_type type;
    int rank; /* 4, or 3 without the batch axis */
    bool channels_last;
    int channels;  /* 3, or 1 for grey */
    int64_t batch; /* -1 if open */
    Size size;
    bool is_open; /* neither the model nor the settings give the size */
} InputFormat;

/* How an open input follows each photo's proportions. With FIXED_SIZE, it keeps one size. */
typedef enum { FIXED_SIZE, SCALED_TO_PHOTO, SHRUNK_TO_PHOTO } Sizing;

typedef struct {
    Preset preset;
    Fit fit;
    Sizing sizing;
    int bits; /* of each sample of the photo: 8 or 16 */
    int pad;  /* a pixel value: the padding is normalised with the rest */
    bool bgr;
    Normalisation normalisation;
} Recipe;

extern const char *const PREPROCESS_SETTINGS[];

bool could_take_image(const karat_value_info *input);

/* `open_size` serves where neither the model nor the settings give one. */
Status choose_format(const karat_value_info *input, Settings settings, Size open_size,
                     InputFormat *format);
Status choose_recipe(const InputFormat *format, Settings settings, Preset usual, Recipe *recipe);

/* The size that the input takes for this photo. */
Size size_for_photo(const InputFormat *format, const Recipe *recipe, Size photo);

/* Append "RGB, x / 255" and the like to `line`. */
void describe_values(const InputFormat *format, const Recipe *recipe, char *line, size_t size);
void describe_recipe(const InputFormat *format, const Recipe *recipe, char *line, size_t size);

Status check_bits(int bits);
Status check_image(const karat_image *image, int bits);

static inline Size image_size(const karat_image *image)
{
    return (Size){image->width, image->height};
}

/* A batch with one view of the photo for each placement. A fixed batch is filled up with zeros. */
Status make_input(const InputFormat *format, const Recipe *recipe, const karat_image *photo,
                  const Placement *placements, size_t count, karat_tensor **tensor);

#endif

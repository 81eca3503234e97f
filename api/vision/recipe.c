/* Chooses the preprocessing: the input's format from the model, the rest from a preset, and any of
 * it from the settings. */
#include "api/vision/preprocess.h"

#include <math.h>

const char *const PREPROCESS_SETTINGS[] = {"preprocess", "size",   "letterbox", "crop",
                                           "pad",        "mean",   "std",       "divisor",
                                           "channels",   "layout", "bits",      NULL};

/* DETR and torchvision's detectors are trained on photos whose shorter side is the first of these,
 * unless the longer would then pass the second. */
enum { SHORTER_SIDE = 800, LONGEST_SIDE = 1333 };

enum { GREY = 114 }; /* YOLOv5's padding, near the mean of ImageNet's pixels */

/* clang-format off */
static const char *const PRESET_NAMES[] = {
    [PRESET_YOLOV5] = "yolov5", [PRESET_YOLOX] = "yolox", [PRESET_YOLOX_LEGACY] = "yolox-legacy",
    [PRESET_KNERON] = "kneron", [PRESET_IMAGENET] = "imagenet",
    [PRESET_IMAGENET_CROP] = "imagenet-crop", [PRESET_UNIT] = "unit",
    [PRESET_UNIT_CROP] = "unit-crop", [PRESET_RAW] = "raw", [PRESET_RAW16] = "raw16",
    [PRESET_DETR] = "detr", [PRESET_RTDETR] = "rtdetr", [PRESET_TORCHVISION] = "torchvision", NULL};

#define VALUES(...) .normalisation = {__VA_ARGS__}
#define DIVIDED_BY(number) VALUES(.divisor = (number), .std = {1, 1, 1})
#define IMAGENET VALUES(.divisor = 255, .mean = {0.485, 0.456, 0.406}, .std = {0.229, 0.224, 0.225})
#define STRETCHED .fit = {.kind = FIT_STRETCH}
#define AS_PILLOW .fit = {.kind = FIT_STRETCH, .filter = FILTER_PILLOW}
#define AS_YOLOX .fit = {.kind = FIT_TOP_LEFT, .round_down = true}, .pad = GREY

static const Recipe PRESETS[] = {
    [PRESET_YOLOV5]        = {.fit = {.kind = FIT_CENTRE}, .pad = GREY, DIVIDED_BY(255)},
    [PRESET_YOLOX]         = {AS_YOLOX, .bgr = true, DIVIDED_BY(1)},
    [PRESET_YOLOX_LEGACY]  = {AS_YOLOX, IMAGENET},
    [PRESET_KNERON]        = {.fit = {.kind = FIT_TOP_LEFT},
                              VALUES(.divisor = 256, .mean = {0.5, 0.5, 0.5}, .std = {1, 1, 1})},
    [PRESET_IMAGENET]      = {STRETCHED, IMAGENET},
    [PRESET_IMAGENET_CROP] = {.fit = {.kind = FIT_CROP, .crop = 0.875}, IMAGENET},
    [PRESET_UNIT]          = {STRETCHED, .pad = GREY, DIVIDED_BY(255)},
    [PRESET_UNIT_CROP]     = {.fit = {.kind = FIT_CROP, .crop = 1}, .pad = GREY, DIVIDED_BY(255)},
    [PRESET_RAW]           = {STRETCHED, .pad = GREY, DIVIDED_BY(1)},
    [PRESET_RAW16]         = {STRETCHED, VALUES(.divisor = 1, .std = {1, 1, 1}, .is_wide = true)},
    [PRESET_DETR]          = {AS_PILLOW, .sizing = SCALED_TO_PHOTO, IMAGENET},
    [PRESET_RTDETR]        = {AS_PILLOW, DIVIDED_BY(255)},
    [PRESET_TORCHVISION]   = {STRETCHED, .sizing = SHRUNK_TO_PHOTO, DIVIDED_BY(255)},
};
/* clang-format on */

/* ---- The input's format */

bool could_take_image(const karat_value_info *input)
{
    return !input->is_sequence && (input->rank == 4 || input->rank == 3 || input->rank < 0);
}

static bool is_channel_count(int64_t dim)
{
    return dim == 1 || dim == 3;
}

static Status choose_side(const char *input_name, int64_t declared, double given, int *side)
{
    if (given && declared >= 0 && given != (double)declared)
        return fail(STATUS_BAD_INPUT,
                    "--size asks for a side of %g, but input \"%s\" has it fixed at %lld", given,
                    input_name, (long long)declared);
    if (declared == 0 || declared > LARGEST_SIDE)
        return fail(STATUS_BAD_INPUT, "input \"%s\" has a side of %lld, which fits no image",
                    input_name, (long long)declared);
    *side = declared > 0 ? (int)declared : given ? (int)given : *side;
    return STATUS_OK;
}

static Status choose_size(const char *input_name, const int64_t declared[2], Settings settings,
                          Size *size)
{
    double sides[2] = {0, 0};
    int count = 0;
    Status status = setting_numbers(settings, "size", "xX,", 2, sides, &count);
    for (int i = 0; i < count; i++)
        if (sides[i] < 1 || sides[i] > LARGEST_SIDE || sides[i] != floor(sides[i]))
            status = STATUS_BAD_INPUT;
    if (status != STATUS_OK)
        return fail(status, "--size takes SIDE or HEIGHTxWIDTH, from 1 to %d, not \"%s\"",
                    LARGEST_SIDE, setting_text(settings, "size"));
    TRY(choose_side(input_name, declared[0], sides[0], &size->height));
    return choose_side(input_name, declared[1], sides[count == 2], &size->width);
}

Status choose_format(const karat_value_info *input, Settings settings, Size open_size,
                     InputFormat *format)
{
    static const int64_t all_open[] = {-1, -1, -1, -1};
    if (!could_take_image(input))
        return fail(STATUS_BAD_INPUT,
                    "input \"%s\" takes no image: it is not a tensor of 3 or 4 axes", input->name);
    int rank = input->rank < 0 ? 4 : input->rank;
    const int64_t *dims = input->rank < 0 ? all_open : input->dims;
    const int64_t *last_three = dims + rank - 3;

    int channels_last = is_channel_count(last_three[2]) && !is_channel_count(last_three[0]);
    TRY(setting_choice(settings, "layout", (const char *[]){"nchw", "nhwc", NULL}, &channels_last));
    int64_t channels = last_three[channels_last ? 2 : 0];
    if (channels >= 0 && !is_channel_count(channels))
        return fail(STATUS_BAD_INPUT, "as %s, input \"%s\" has %lld channels; an image has 3 or 1",
                    channels_last ? "nhwc" : "nchw", input->name, (long long)channels);

    *format = (InputFormat){.type = input->type == KARAT_UNDEFINED ? KARAT_FLOAT32 : input->type,
                            .rank = rank,
                            .channels_last = channels_last,
                            .channels = channels == 1 ? 1 : 3,
                            .batch = rank == 4 ? dims[0] : 1,
                            .size = open_size};
    if (format->batch == 0)
        return fail(STATUS_BAD_INPUT, "input \"%s\" takes a batch of no images", input->name);
    const int64_t *sides = last_three + !channels_last;
    format->is_open = sides[0] < 0 && sides[1] < 0 && !setting_text(settings, "size");
    return choose_size(input->name, sides, settings, &format->size);
}

/* ---- The recipe */

static Status read_triple(Settings settings, const char *name, double values[3])
{
    int count = 3;
    TRY(setting_numbers(settings, name, ", ", 3, values, &count));
    if (count == 2)
        return fail(STATUS_BAD_INPUT, "--%s takes one number or three, not two", name);
    if (count == 1)
        values[1] = values[2] = values[0];
    return STATUS_OK;
}

/* A mean or a std replaces the preset's whole normalisation. People give them for pixels from 0 to
 * 1 or from 0 to 255, and their size tells which. */
static Status choose_normalisation(Settings settings, Normalisation *chosen)
{
    if (setting_text(settings, "mean") || setting_text(settings, "std")) {
        *chosen = PRESETS[chosen->is_wide ? PRESET_RAW16 : PRESET_UNIT].normalisation;
        TRY(read_triple(settings, "mean", chosen->mean));
        TRY(read_triple(settings, "std", chosen->std));
        for (int channel = 0; channel < 3; channel++) {
            if (chosen->std[channel] <= 0)
                return fail(STATUS_BAD_INPUT, "--std must be more than 0");
            if (chosen->mean[channel] > 1 || chosen->std[channel] > 1)
                chosen->divisor = 1;
        }
    }
    return setting_real(settings, "divisor", 1e-6, 1e6, &chosen->divisor);
}

static Status choose_fit(Settings settings, Fit *fit)
{
    int kind = fit->kind;
    TRY(setting_choice(settings, "letterbox", (const char *[]){"center", "top-left", "none", NULL},
                       &kind));
    if (setting_text(settings, "crop")) {
        if (setting_text(settings, "letterbox"))
            return fail(STATUS_BAD_INPUT, "give --crop or --letterbox, not both");
        kind = FIT_CROP;
    }
    fit->kind = kind;
    return setting_real(settings, "crop", 0.01, 1, &fit->crop);
}

Status choose_recipe(const InputFormat *format, Settings settings, Preset usual, Recipe *recipe)
{
    int preset = usual;
    TRY(setting_choice(settings, "preprocess", PRESET_NAMES, &preset));
    *recipe = PRESETS[preset];
    recipe->preset = preset;
    recipe->sizing = format->is_open ? recipe->sizing : FIXED_SIZE;
    recipe->bits = 8;
    TRY(setting_integer(settings, "bits", 8, 16, &recipe->bits));
    TRY(check_bits(recipe->bits));

    /* A model that takes integers takes the pixels themselves, moved into its type's range. */
    if (!karat_type_is_float(format->type)) {
        bool is_wide =
            karat_type_size(format->type) > 1 && (recipe->bits == 16 || preset == PRESET_RAW16);
        recipe->normalisation = PRESETS[is_wide ? PRESET_RAW16 : PRESET_RAW].normalisation;
        double shift = format->type == KARAT_INT8               ? -INT8_MIN
                       : format->type == KARAT_INT16 && is_wide ? -INT16_MIN
                                                                : 0;
        for (int channel = 0; channel < 3; channel++)
            recipe->normalisation.mean[channel] = shift;
    }

    int bgr = recipe->bgr;
    TRY(setting_choice(settings, "channels", (const char *[]){"rgb", "bgr", NULL}, &bgr));
    recipe->bgr = bgr;
    TRY(setting_integer(settings, "pad", 0, 255, &recipe->pad));
    TRY(choose_fit(settings, &recipe->fit));
    return choose_normalisation(settings, &recipe->normalisation);
}

Size size_for_photo(const InputFormat *format, const Recipe *recipe, Size photo)
{
    if (recipe->sizing == FIXED_SIZE)
        return format->size;
    double shorter = fmin(photo.width, photo.height), longer = fmax(photo.width, photo.height);
    if (recipe->sizing == SHRUNK_TO_PHOTO && (shorter <= SHORTER_SIDE && longer <= LONGEST_SIDE))
        return photo;
    Size size = {.width = SHORTER_SIDE,
                 .height = (int)fmin(SHORTER_SIDE * longer / shorter, LONGEST_SIDE)};
    if (SHORTER_SIDE * longer / shorter > LONGEST_SIDE)
        size.width = (int)fmax(rint(LONGEST_SIDE * shorter / longer), 1);
    return photo.width <= photo.height ? size : (Size){.width = size.height, .height = size.width};
}

/* ---- In words */

static bool all_equal(const double values[3], double value)
{
    return values[0] == value && values[1] == value && values[2] == value;
}

static void append_triple(char *line, size_t size, const char *sign, const double values[3])
{
    if (all_equal(values, values[0]))
        append_to_line(line, size, " %s %g", sign, values[0]);
    else
        append_to_line(line, size, " %s [%g %g %g]", sign, values[0], values[1], values[2]);
}

void describe_values(const InputFormat *format, const Recipe *recipe, char *line, size_t size)
{
    const Normalisation *numbers = &recipe->normalisation;
    bool shifted = !all_equal(numbers->mean, 0), scaled = !all_equal(numbers->std, 1);
    if (recipe->sizing == FIXED_SIZE)
        append_to_line(line, size, "%dx%d", format->size.height, format->size.width);
    else
        append_to_line(line, size, "%s %d by at most %d",
                       recipe->sizing == SCALED_TO_PHOTO ? "scaled to" : "the photo's size, up to",
                       SHORTER_SIDE, LONGEST_SIDE);
    append_to_line(line, size, "%s, %s%s%s", format->channels_last ? " channels-last" : "",
                   shifted && scaled ? "(" : "", numbers->is_wide ? "16-bit " : "",
                   format->channels == 1 ? "grey"
                   : recipe->bgr         ? "BGR"
                                         : "RGB");
    if (numbers->divisor != 1)
        append_to_line(line, size, " / %g", numbers->divisor);
    else if (!shifted && !scaled)
        append_to_line(line, size, " from 0 to %d", numbers->is_wide ? UINT16_MAX : UINT8_MAX);
    if (shifted)
        append_triple(line, size, "-", numbers->mean);
    if (shifted && scaled)
        append_to_line(line, size, ")");
    if (scaled)
        append_triple(line, size, "/", numbers->std);
}

void describe_recipe(const InputFormat *format, const Recipe *recipe, char *line, size_t size)
{
    append_to_line(line, size, "preprocess %s (", PRESET_NAMES[recipe->preset]);
    describe_values(format, recipe, line, size);
    if (recipe->fit.kind == FIT_STRETCH && recipe->sizing != FIXED_SIZE)
        append_to_line(line, size, ")");
    else if (recipe->fit.kind == FIT_STRETCH)
        append_to_line(line, size, ", stretched)");
    else if (recipe->fit.kind == FIT_CROP)
        append_to_line(line, size, ", centre crop of %g)", recipe->fit.crop);
    else
        append_to_line(line, size, ", letterbox %s, padded with %d)",
                       recipe->fit.kind == FIT_CENTRE ? "center" : "top-left", recipe->pad);
}

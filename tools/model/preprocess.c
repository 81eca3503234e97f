#include "tools/model/preprocess.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/render/image.h"

const Option preprocess_options[] = {
    {"--preprocess NAME",
     "how an image becomes an input: yolov5, yolox, yolox-legacy, kneron, detr, rtdetr, "
     "torchvision, imagenet, imagenet-crop, unit (RGB from 0 to 1), unit-crop, raw (from 0 to 255) "
     "or raw16 (from 0 to 65535); the next options change its parts",
     TEXT(PreprocessOptions, preprocess)},
    {"--size SIDE|HEIGHTxWIDTH", "for a model that takes images of any size",
     TEXT(PreprocessOptions, size)},
    {"--letterbox center|top-left|none", "keep the proportions and pad; none stretches",
     TEXT(PreprocessOptions, letterbox)},
    {"--crop SHARE", "take the middle instead: this share of the shorter side, such as 0.875",
     TEXT(PreprocessOptions, crop)},
    {"--pad GREY", "the padding, from 0 to 255", TEXT(PreprocessOptions, pad)},
    {"--mean A[,B,C]", "the input is (pixel / divisor - mean) / std",
     TEXT(PreprocessOptions, mean)},
    {"--std A[,B,C]", "as --mean, in the order of the model's channels",
     TEXT(PreprocessOptions, std)},
    {"--divisor N", "with --mean or --std, 255 by default, or 1 if either is over 1",
     TEXT(PreprocessOptions, divisor)},
    {"--channels rgb|bgr", "the order of the colours", TEXT(PreprocessOptions, channels)},
    {"--layout nchw|nhwc", "where the model's shape leaves it open",
     TEXT(PreprocessOptions, layout)},
    {0},
};

static const char *keep_text(SettingList *list, const char *text)
{
    strings_add(&list->texts, text);
    return list->texts.items[list->texts.count - 1];
}

void add_setting(SettingList *list, const char *name, const char *value)
{
    if (!value)
        return;
    karat_setting setting = {keep_text(list, name), keep_text(list, value)};
    *APPEND(list->items, list->count) = setting;
}

void add_text_options(SettingList *list, const Option *table, const void *stored)
{
    for (const Option *option = table; option->kind != OPTION_END; option++) {
        if (option->kind != OPTION_TEXT)
            continue;
        const char *start = option->usage + strlen("--");
        char *name = format_text("%.*s", (int)strcspn(start, " "), start);
        add_setting(list, name, *(const char *const *)((const char *)stored + option->offset));
        free(name);
    }
}

void release_settings(SettingList *list)
{
    free(list->items);
    strings_release(&list->texts);
}

bool read_image_as_input(const char *path, const PreprocessOptions *options,
                         const karat_value_info *input, karat_tensor **tensor)
{
    karat_tensor *pixels;
    if (!read_image(path, &pixels))
        return false;
    SettingList settings = {0};
    add_text_options(&settings, preprocess_options, options);
    add_setting(&settings, "bits", bits_of(pixels) == 16 ? "16" : NULL);
    karat_image view = view_of(pixels);
    char *summary;
    bool ok = check(karat_image_to_tensor(&view, input, settings.items, settings.count, tensor,
                                          &summary)) ||
              failed_in("%s", path);
    if (ok)
        notice("%s: %s%s", path, bits_of(pixels) == 16 ? "all 16 bits kept; " : "", summary);
    karat_free(summary);
    release_settings(&settings);
    karat_tensor_free(pixels);
    return ok;
}

/* The preprocessing options, and an image as the input of any model. The library reads and checks
 * their values: see karat_setting. */
#ifndef KARAT_TOOLS_MODEL_PREPROCESS_H
#define KARAT_TOOLS_MODEL_PREPROCESS_H

#include <karat.h>

#include "tools/cli/options.h"

/* Zeros are the defaults. */
typedef struct {
    const char *preprocess, *size, *letterbox, *crop, *pad, *mean, *std, *divisor, *channels,
        *layout;
} PreprocessOptions;

extern const Option preprocess_options[];

/* Zeros are an empty list. */
typedef struct {
    karat_setting *items;
    size_t count;
    Strings texts;
} SettingList;

void add_setting(SettingList *list, const char *name, const char *value); /* unless it is NULL */

/* Adds each TEXT option of the table that was given, under its own name. */
void add_text_options(SettingList *list, const Option *table, const void *stored);
void release_settings(SettingList *list);

/* Reads the image and makes it fit `input`. Says on standard error what it did. */
bool read_image_as_input(const char *path, const PreprocessOptions *options,
                         const karat_value_info *input, karat_tensor **tensor);

#endif

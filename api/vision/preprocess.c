/* Follows a recipe: resamples the photo onto a padded canvas, then normalises each sample
 * into the model's layout and type. */
#include "api/vision/preprocess.h"

#include <math.h>

#include "api/vision/resample.h"
#include "core/memory.h"

enum { LINE_SIZE = 256 };

/* 65535 / 255: white in 16 bits over white in 8. */
enum { WIDENING = 257 };

Status check_bits(int bits)
{
    if (bits != 8 && bits != 16)
        return fail(STATUS_BAD_INPUT, "the samples of an image have 8 or 16 bits, not %d", bits);
    return STATUS_OK;
}

Status check_image(const karat_image *image, int bits)
{
    if (!image || !image->pixels || image->width < 1 || image->height < 1)
        return fail(STATUS_BAD_INPUT, "the image is empty");
    if (image->row_bytes && image->row_bytes < 3 * (size_t)image->width * bits / 8)
        return fail(STATUS_BAD_INPUT, "a row of %d pixels does not fit in %zu bytes", image->width,
                    image->row_bytes);
    if (bits == 16 && ((uintptr_t)image->pixels | image->row_bytes) % sizeof(uint16_t))
        return fail(STATUS_BAD_INPUT, "the rows of a 16-bit image must start at even addresses");
    return STATUS_OK;
}

/* Puts each pixel's brightness (ITU-R BT.601) in place of its red. */
static void turn_grey(uint16_t *canvas, size_t pixels)
{
    for (uint16_t *rgb = canvas; rgb < canvas + 3 * pixels; rgb += 3)
        rgb[0] = (uint16_t)((299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000);
}

static float normalised(const InputFormat *format, const Recipe *recipe, int channel, int sample)
{
    const Normalisation *numbers = &recipe->normalisation;
    double pixel = recipe->bits == 16 ? sample : sample * WIDENING;
    pixel /= numbers->is_wide ? 1 : WIDENING;
    double value = (pixel / numbers->divisor - numbers->mean[channel]) / numbers->std[channel];
    return (float)(karat_type_is_float(format->type) ? value : rint(value));
}

static void normalise(const InputFormat *format, const Recipe *recipe, const uint16_t *canvas,
                      size_t pixels, float *values)
{
    size_t pixel_step = format->channels_last ? format->channels : 1;
    size_t channel_step = format->channels_last ? 1 : pixels;
    for (int channel = 0; channel < format->channels; channel++) {
        const uint16_t *samples =
            canvas + (recipe->bgr && format->channels == 3 ? 2 - channel : channel);
        float *plane = values + channel * channel_step;
        if (recipe->bits == 16) {
            for (size_t i = 0; i < pixels; i++)
                plane[i * pixel_step] = normalised(format, recipe, channel, samples[3 * i]);
            continue;
        }
        float value_of[UINT8_MAX + 1];
        for (int byte = 0; byte <= UINT8_MAX; byte++)
            value_of[byte] = normalised(format, recipe, channel, byte);
        for (size_t i = 0; i < pixels; i++)
            plane[i * pixel_step] = value_of[samples[3 * i]];
    }
}

static Status fill_batch(const InputFormat *format, const Recipe *recipe, const karat_image *photo,
                         const Placement *placements, size_t count, float *values)
{
    size_t pixels = (size_t)format->size.width * format->size.height;
    uint16_t *canvas, pad = (uint16_t)(recipe->bits == 16 ? recipe->pad * WIDENING : recipe->pad);
    TRY_ALLOCATE(canvas, memory_allocate(pixels, 3 * sizeof *canvas));
    Status status = STATUS_OK;
    for (size_t i = 0; i < count && status == STATUS_OK; i++) {
#pragma omp simd
        for (size_t sample = 0; sample < 3 * pixels; sample++)
            canvas[sample] = pad;
        status = resample(photo, recipe->bits, &placements[i], canvas, format->size);
        if (format->channels == 1)
            turn_grey(canvas, pixels);
        normalise(format, recipe, canvas, pixels, values + i * format->channels * pixels);
    }
    memory_free(canvas);
    return status;
}

Status make_input(const InputFormat *format, const Recipe *recipe, const karat_image *photo,
                  const Placement *placements, size_t count, karat_tensor **tensor)
{
    int64_t batch = format->batch < 0 ? (int64_t)count : format->batch;
    const int64_t first[] = {batch, format->channels, format->size.height, format->size.width};
    const int64_t last[] = {batch, format->size.height, format->size.width, format->channels};
    const int64_t *dims = (format->channels_last ? last : first) + 4 - format->rank;

    karat_tensor *floats;
    TRY((Status)karat_tensor_create(KARAT_FLOAT32, format->rank, dims, &floats));
    Status status = fill_batch(format, recipe, photo, placements, count, karat_tensor_data(floats));
    if (status == STATUS_OK && format->type == KARAT_FLOAT32) {
        *tensor = floats;
        return STATUS_OK;
    }
    if (status == STATUS_OK)
        status = (Status)karat_tensor_convert(floats, format->type, tensor);
    karat_tensor_free(floats);
    return status;
}

static Status image_to_tensor(const karat_image *image, const karat_value_info *input,
                              Settings settings, karat_tensor **tensor, char *summary)
{
    InputFormat format;
    Recipe recipe;
    TRY(check_image(image, 8));
    TRY(settings_check(settings, PREPROCESS_SETTINGS, NULL));
    TRY(choose_format(input, settings, image_size(image), &format));
    TRY(choose_recipe(&format, settings, PRESET_UNIT, &recipe));
    TRY(check_image(image, recipe.bits));
    format.size = size_for_photo(&format, &recipe, image_size(image));
    if (summary)
        describe_recipe(&format, &recipe, summary, LINE_SIZE);
    Placement placement = place_photo(image_size(image), format.size, recipe.fit);
    return make_input(&format, &recipe, image, &placement, 1, tensor);
}

karat_status karat_image_to_tensor(const karat_image *image, const karat_value_info *input,
                                   const karat_setting *settings, size_t setting_count,
                                   karat_tensor **tensor, char **summary)
{
    *tensor = NULL;
    char *line = summary ? memory_allocate_zeroed(LINE_SIZE, 1) : NULL;
    Status status =
        summary && !line
            ? STATUS_NO_MEMORY
            : image_to_tensor(image, input, (Settings){settings, setting_count}, tensor, line);
    if (status != STATUS_OK) {
        memory_free(line);
        line = NULL;
    }
    if (summary)
        *summary = line;
    return (karat_status)status;
}

#include "tools/formats/tensors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/message.h"
#include "tools/formats/npy.h"
#include "tools/formats/npz.h"

void tensors_add(Tensors *tensors, const char *name, karat_tensor *tensor)
{
    *APPEND(tensors->items, tensors->count) = (NamedTensor){format_text("%s", name), tensor};
}

const karat_tensor *tensors_find(const Tensors *tensors, const char *name)
{
    for (size_t i = 0; i < tensors->count; i++)
        if (strcmp(tensors->items[i].name, name) == 0)
            return tensors->items[i].tensor;
    return NULL;
}

void tensors_release(Tensors *tensors)
{
    for (size_t i = 0; i < tensors->count; i++) {
        free(tensors->items[i].name);
        karat_tensor_free(tensors->items[i].tensor);
    }
    free(tensors->items);
    *tensors = (Tensors){0};
}

const char *format_extension(TensorFormat format)
{
    static const char *const extensions[] = {
        [FORMAT_UNKNOWN] = "", [FORMAT_NPY] = ".npy", [FORMAT_PB] = ".pb",
        [FORMAT_RAW] = ".bin", [FORMAT_NPZ] = ".npz",
    };
    return extensions[format];
}

TensorFormat format_of_path(const char *path)
{
    for (TensorFormat format = FORMAT_NPY; format <= FORMAT_NPZ; format++)
        if (has_extension(path, format_extension(format)))
            return format;
    return has_extension(path, ".raw") ? FORMAT_RAW : FORMAT_UNKNOWN;
}

/* The one open size, if there is one, takes whatever makes the shape fit the bytes. */
static bool find_raw_shape(const karat_value_info *info, size_t size, int64_t *dims)
{
    int open_axis = -1, open_count = 0;
    double known = (double)karat_type_size(info->type);
    for (int i = 0; i < info->rank; i++) {
        dims[i] = info->dims[i];
        if (dims[i] >= 0) {
            known *= (double)dims[i];
        } else {
            open_axis = i;
            open_count++;
        }
    }
    if (info->rank < 0 || open_count > 1)
        return fail("raw bytes do not tell their shape, and the model leaves it open: give it "
                    "with --shape %s=SIZES",
                    info->name);
    if (open_count == 0 && known == (double)size)
        return true;
    if (open_count == 1 && known >= 1 && known <= (double)size && size % (size_t)known == 0) {
        dims[open_axis] = (int64_t)(size / (size_t)known);
        return true;
    }
    return fail("it has %zu bytes, but \"%s\" is %s %s, which takes %s%.0f", size, info->name,
                karat_type_name(info->type), shape_text(info->rank, info->dims).text,
                open_count ? "a multiple of " : "", known);
}

static bool decode_raw(Bytes bytes, const karat_value_info *info, karat_tensor **tensor)
{
    if (!info || info->type == KARAT_UNDEFINED)
        return fail("raw bytes do not tell their type, and neither does the model: use .npy");
    karat_type type = info->type;
    bool under_a_byte = type == KARAT_INT4 || type == KARAT_UINT4 || type == KARAT_FLOAT4E2M1 ||
                        type == KARAT_INT2 || type == KARAT_UINT2;
    if (under_a_byte)
        return fail("raw bytes do not tell how %s is packed: use .npy or .pb",
                    karat_type_name(type));

    int64_t dims[KARAT_MAX_RANK];
    if (!find_raw_shape(info, bytes.size, dims) ||
        !check(karat_tensor_create(type, info->rank, dims, tensor)))
        return false;
    fill_from_bytes(*tensor, bytes.data);
    return true;
}

/* A .npy file is known by its first bytes, so it may have any name or come through a pipe. */
static bool decode(Bytes bytes, TensorFormat format, const karat_value_info *info, Tensors *tensors)
{
    karat_tensor *tensor;
    char *name = NULL;
    bool ok;
    if (format == FORMAT_NPY || is_npy(bytes.data, bytes.size))
        ok = npy_decode(bytes.data, bytes.size, &tensor);
    else if (format == FORMAT_PB)
        ok = check(karat_tensor_decode(bytes.data, bytes.size, info, &tensor, &name));
    else if (format == FORMAT_RAW)
        ok = decode_raw(bytes, info, &tensor);
    else
        ok = fail("it is not a tensor file that Karat knows: .npy, .npz, .pb or raw .bin");
    if (ok)
        tensors_add(tensors, name ? name : "", tensor);
    karat_free(name);
    return ok;
}

bool read_tensors(const char *path, const karat_value_info *info, Tensors *tensors)
{
    TensorFormat format = format_of_path(path);
    if (format == FORMAT_NPZ) {
        if (access(path, R_OK) != 0)
            return fail("cannot read %s: %s", path, strerror(errno));
        return npz_read(path, tensors) || failed_in("%s", path);
    }
    Bytes bytes;
    if (!read_file(path, &bytes))
        return false;
    bool ok = decode(bytes, format, info, tensors) || failed_in("%s", path);
    free(bytes.data);
    return ok;
}

bool write_tensor(FILE *stream, TensorFormat format, const char *name, const karat_value_info *info,
                  const karat_tensor *tensor)
{
    if (format == FORMAT_PB) {
        void *bytes;
        size_t size;
        if (!check(karat_tensor_encode(tensor, name, info, &bytes, &size)))
            return false;
        fwrite(bytes, 1, size, stream);
        karat_free(bytes);
        return true;
    }
    if (karat_type_size(karat_tensor_type(tensor)) == 0)
        return fail("\"%s\" is a sequence or an empty optional, which needs a .pb file", name);
    if (format == FORMAT_NPY)
        return npy_write(stream, tensor);
    if (karat_tensor_bytes(tensor) > 0)
        fwrite(karat_tensor_data(tensor), 1, karat_tensor_bytes(tensor), stream);
    return true;
}

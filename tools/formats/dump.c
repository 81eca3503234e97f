#include "tools/formats/dump.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tools/cli/message.h"

/* A folder with such a name would be a surprise. */
static bool names_another_format(const char *path)
{
    static const char *const extensions[] = {".csv", ".h5",   ".jpg",        ".json",
                                             ".mat", ".onnx", ".pkl",        ".png",
                                             ".pt",  ".txt",  ".safetensors"};
    for (size_t i = 0; i < LENGTH(extensions); i++)
        if (has_extension(path, extensions[i]))
            return !is_folder(path);
    return false;
}

bool dump_begin(Dump *dump, const char *path, TensorFormat format)
{
    TensorFormat named = is_folder(path) ? FORMAT_UNKNOWN : format_of_path(path);
    *dump = (Dump){.format = named, .to_folder = named == FORMAT_UNKNOWN};
    if (names_another_format(path))
        return fail("cannot write %s: tensors go to .npz, .npy, .pb, .bin or a folder", path);
    if (dump->to_folder) {
        dump->format = format == FORMAT_UNKNOWN ? FORMAT_NPY : format;
        return pending_begin(&dump->pending, path, PENDING_FOLDER);
    }
    if (format != FORMAT_UNKNOWN && format != named)
        return fail("--format disagrees with the extension of %s; it is meant for a folder", path);
    if (named == FORMAT_NPZ)
        return npz_begin(&dump->archive, path);
    return pending_begin(&dump->pending, path, PENDING_FILE);
}

bool dump_holds_one_tensor(const Dump *dump)
{
    return !dump->to_folder && dump->format != FORMAT_NPZ;
}

const char *dump_reserve_file(Dump *dump, const char *stem)
{
    if (!dump->to_folder)
        return NULL;
    return safe_file_name(&dump->file_names, stem, format_extension(dump->format));
}

static bool add_whole(Dump *dump, const char *name, const char *file, const karat_value_info *info,
                      const karat_tensor *tensor)
{
    dump->count++;
    if (dump->format == FORMAT_NPZ)
        return npz_add(&dump->archive, name, tensor);
    if (!dump->to_folder)
        return write_tensor(dump->pending.stream, dump->format, name, info, tensor);

    FILE *stream;
    if (!pending_open_member(&dump->pending, file, &stream))
        return false;
    bool written = write_tensor(stream, dump->format, name, info, tensor);
    return pending_close_member(&dump->pending, stream) && written;
}

bool dump_add(Dump *dump, const char *name, const char *file, const karat_value_info *info,
              const karat_tensor *tensor)
{
    karat_type type = karat_tensor_type(tensor);
    if (karat_type_size(type) > 0 || dump->format == FORMAT_PB || dump_holds_one_tensor(dump))
        return add_whole(dump, name, file, info, tensor);

    int64_t count = type == KARAT_SEQUENCE ? karat_tensor_count(tensor) : 0;
    if (count == 0)
        notice("\"%s\" holds no tensor, and is left out", name);
    bool ok = true;
    for (int64_t i = 0; ok && i < count; i++) {
        char *item = format_text("%s.%" PRId64, name, i);
        ok = add_whole(dump, item, dump_reserve_file(dump, item), NULL,
                       karat_tensor_item(tensor, i));
        free(item);
    }
    return ok;
}

bool dump_end(Dump *dump, bool ok)
{
    file_names_release(&dump->file_names);
    if (dump->format == FORMAT_NPZ)
        return npz_end(&dump->archive, ok);
    return pending_end(&dump->pending, ok);
}

#include "tools/formats/npz.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/cli/message.h"
#include "tools/formats/npy.h"

/* The buffer is a tensor so that the memory limit holds, whatever size the archive claims. */
static bool unpack(zip_t *archive, const zip_stat_t *entry, karat_tensor **buffer)
{
    int64_t size = (int64_t)entry->size;
    if (!check(karat_tensor_create(KARAT_UINT8, 1, &size, buffer)))
        return false;
    zip_file_t *file = zip_fopen_index(archive, entry->index, 0);
    if (!file)
        return fail("%s", zip_strerror(archive));

    /* The checksum is tested by the read that finds the end. */
    char extra;
    bool ok = zip_fread(file, karat_tensor_data(*buffer), entry->size) == size &&
              zip_fread(file, &extra, 1) == 0;
    zip_fclose(file);
    return ok || fail("it is damaged");
}

static bool read_entry(zip_t *archive, zip_uint64_t index, Tensors *tensors)
{
    /* Left to guess, libzip takes a name with a control character for one in code page 437. */
    zip_stat_t entry;
    if (zip_stat_index(archive, index, ZIP_FL_ENC_RAW, &entry) != 0)
        return fail("%s", zip_strerror(archive));
    if (has_extension(entry.name, ".pkl"))
        return fail("it holds pickled Python objects, as a PyTorch checkpoint does, and they are "
                    "refused: save the arrays with numpy.savez");
    if (!has_extension(entry.name, ".npy"))
        return fail("it holds \"%s\", which is not a .npy file", entry.name);

    char *key = format_text("%.*s", (int)(strlen(entry.name) - strlen(".npy")), entry.name);
    karat_tensor *buffer = NULL, *tensor;
    bool ok = (unpack(archive, &entry, &buffer) &&
               npy_decode(karat_tensor_data(buffer), entry.size, &tensor)) ||
              failed_in("array \"%s\"", key);
    if (ok)
        tensors_add(tensors, key, tensor);
    karat_tensor_free(buffer);
    free(key);
    return ok;
}

static bool open_archive(const char *path, int flags, zip_t **archive)
{
    int code;
    *archive = zip_open(path, flags, &code);
    if (*archive)
        return true;
    if (code == ZIP_ER_NOZIP)
        return fail("it is not a .npz file, or it is cut short");
    if (code == ZIP_ER_INCONS)
        return fail("it is damaged, or a key has both a control character and one outside ASCII");
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    set_error("%s", zip_error_strerror(&error));
    zip_error_fini(&error);
    return false;
}

bool npz_read(const char *path, Tensors *tensors)
{
    zip_t *archive;
    if (!open_archive(path, ZIP_RDONLY, &archive))
        return false;
    zip_int64_t count = zip_get_num_entries(archive, 0);
    bool ok = count > 0 || fail("it holds no arrays");
    for (zip_int64_t i = 0; ok && i < count; i++)
        ok = read_entry(archive, (zip_uint64_t)i, tensors);
    zip_discard(archive);
    return ok;
}

static bool cannot_write(const NpzWriter *writer, const char *reason)
{
    return fail("cannot write %s: %s", writer->pending.name, reason);
}

bool npz_begin(NpzWriter *writer, const char *path)
{
    *writer = (NpzWriter){0};
    if (!pending_begin(&writer->pending, path, PENDING_PATH))
        return false;
    writer->spool_path = format_text("%s/arrays", writer->pending.scratch);
    writer->spool = fopen(writer->spool_path, "wb");
    if (!writer->spool)
        return cannot_write(writer, strerror(errno));
    return open_archive(writer->pending.path, ZIP_CREATE, &writer->archive) ||
           failed_in("cannot write %s", path);
}

/* libzip will not mark such a name as UTF-8, so NumPy would read it as another. */
static bool is_beyond_libzip(const char *key)
{
    bool control = false, ascii = true;
    for (const unsigned char *c = (const unsigned char *)key; *c; c++) {
        control |= *c < ' ' && !strchr("\t\n\r", *c);
        ascii &= *c < 0x80;
    }
    return control && !ascii;
}

bool npz_add(NpzWriter *writer, const char *key, const karat_tensor *tensor)
{
    if (is_beyond_libzip(key))
        return fail("cannot write %s: the name \"%s\" has both a control character and one outside "
                    "ASCII: write to a folder instead",
                    writer->pending.name, key);
    off_t start = ftello(writer->spool);
    if (!npy_write(writer->spool, tensor))
        return false;
    if (ferror(writer->spool) || fflush(writer->spool) != 0)
        return cannot_write(writer, strerror(errno));

    zip_t *archive = writer->archive;
    zip_source_t *source =
        zip_source_file(archive, writer->spool_path, start, ftello(writer->spool) - start);
    char *name = format_text("%s.npy", key);
    zip_int64_t index = source ? zip_file_add(archive, name, source, ZIP_FL_ENC_GUESS) : -1;
    free(name);
    if (index < 0) {
        zip_source_free(source);
        return cannot_write(writer, zip_strerror(archive)) || failed_in("array \"%s\"", key);
    }
    /* Floats hardly compress. With a fixed date, the same tensors make the same bytes. */
    struct tm first_zip_date = {.tm_year = 80, .tm_mday = 1, .tm_isdst = -1};
    return (zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
            zip_file_set_mtime(archive, index, mktime(&first_zip_date), 0) == 0) ||
           cannot_write(writer, zip_strerror(archive));
}

bool npz_end(NpzWriter *writer, bool ok)
{
    if (writer->spool)
        fclose(writer->spool); /* npz_add has flushed it */
    if (ok && zip_get_num_entries(writer->archive, 0) == 0)
        ok = cannot_write(writer, "there is no array to put in it");
    if (ok && zip_close(writer->archive) != 0)
        ok = cannot_write(writer, zip_strerror(writer->archive));
    if (!ok)
        zip_discard(writer->archive);
    free(writer->spool_path);
    return pending_end(&writer->pending, ok);
}

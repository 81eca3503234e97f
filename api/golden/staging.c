#include "api/golden/staging.h"

#include <string.h>

#include "api/text.h"
#include "core/system/files.h"
#include "core/system/paths.h"

Status staging_begin(Staging *staging, const char *destination)
{
    if (!*destination)
        return fail(STATUS_BAD_INPUT, "the name of the folder is empty");
    Pool *pool = &staging->pool;
    TRY_ALLOCATE(staging->destination, path_follow_links(pool, destination));
    TRY(error_context(folder_create_beside(pool, staging->destination, ".karat-", &staging->hidden),
                      "cannot write %s", staging->destination));
    TRY_ALLOCATE(staging->folder, pool_format(pool, "%s/new", staging->hidden));
    return STATUS_OK;
}

Status staging_write(Staging *staging, const char *name, Span head, Span body)
{
    char *path;
    TRY_ALLOCATE(path, pool_format(&staging->pool, "%s/%s", staging->folder, name));
    if (path_climbs_out(name) || strstr(path + strlen(staging->folder), "/../"))
        return fail(STATUS_UNSUPPORTED, "the file \"%s\" would lie outside %s", name,
                    staging->destination);
    return error_context(file_create(path, head.data, head.size, body.data, body.size),
                         "cannot write %s: %s", staging->destination, name);
}

Status staging_write_value(Staging *staging, const char *file, const Tensor *value,
                           const char *name, const Declaration *declared)
{
    karat_value_info info = {.is_optional = declared && declared->is_optional};
    void *bytes;
    size_t size;
    Status status = (Status)karat_tensor_encode(as_handle(value), name, &info, &bytes, &size);
    if (status == STATUS_OK)
        status = staging_write(staging, file, (Span){0}, (Span){bytes, size});
    memory_free(bytes);
    return status;
}

karat_status karat_put_in_place(const char *made, const char *destination)
{
    if (path_is_folder(made))
        API_TRY(karat_golden_check_folder(destination));
    return (karat_status)error_context(path_replace(made, destination), "cannot write %s",
                                       destination);
}

Status staging_commit(Staging *staging)
{
    return (Status)karat_put_in_place(staging->folder, staging->destination);
}

void staging_release(Staging *staging)
{
    if (staging->hidden)
        folder_remove(staging->hidden);
    pool_free(&staging->pool);
    *staging = (Staging){0};
}

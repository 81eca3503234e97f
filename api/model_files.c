/* A model reads its weights from its files for as long as it is open. */
#include "api/model_files.h"

Status model_check_files(const karat_model *model)
{
    TRY(buffer_check_file(model->file.storage));
    for (int i = 0; i < model->external.count; i++) {
        const Buffer *storage = model->external.files[i].contents.storage;
        if (storage != model->file.storage) /* as in a compiled model */
            TRY(buffer_check_file(storage));
    }
    return STATUS_OK;
}

#ifndef KARAT_API_MODEL_FILES_H
#define KARAT_API_MODEL_FILES_H

#include "api/internal.h"

/* Fails if one of the model's files was written over. It precedes whatever may read weights. */
Status model_check_files(const karat_model *model);

#endif

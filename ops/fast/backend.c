#include "ops/fast/backend.h"

const Backend fast_backend = {0};

const char *fast_path_description(const Operator *op)
{
    (void)op;
    return NULL;
}

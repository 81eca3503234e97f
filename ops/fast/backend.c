#include "ops/fast/backend.h"

#include "ops/fast/twins/twins.h"

const Backend fast_backend = {.choose_twin = choose_twin};

const char *fast_path_description(const Operator *op)
{
    (void)op;
    return NULL;
}

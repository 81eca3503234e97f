#include "ops/table.h"

#include <string.h>

#define OPERATORS(name) extern const OperatorFile name##_operators;
#include "ops/families.def"
#undef OPERATORS

const OperatorFile *const operator_files[] = {
#define OPERATORS(name) &name##_operators,
#include "ops/families.def"
#undef OPERATORS
    NULL};

const Operator *operator_find(const char *domain, const char *name, int opset)
{
    const Operator *found = NULL;
    for (const OperatorFile *const *file = operator_files; *file; file++)
        for (size_t i = 0; i < (*file)->count; i++) {
            const Operator *op = &(*file)->operators[i];
            if (op->name[0] != name[0] || strcmp(op->name, name) != 0 ||
                strcmp(op->domain ? op->domain : "", domain) != 0)
                continue;
            if (op->since <= opset && (!found || op->since > found->since))
                found = op;
        }
    return found;
}

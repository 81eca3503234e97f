#include "ops/table.h"

#include <string.h>

#include "core/identity.h"
#include "core/system/lock.h"

#define OPERATORS(name) extern const OperatorFile name##_operators;
#include "ops/families.def"
#undef OPERATORS

const OperatorFile *const operator_files[] = {
#define OPERATORS(name) &name##_operators,
#include "ops/families.def"
#undef OPERATORS
    NULL};

/* Planning looks operators up for each new shape, so they wait in a hash table. */
enum { SLOTS = 2039 }; /* a prime, and several times the number of operators */
static const Operator *slots[SLOTS];

static size_t first_slot(const char *name)
{
    return identity_of_bytes(name, strlen(name)) % SLOTS;
}

static void enter_all(void)
{
    for (const OperatorFile *const *file = operator_files; *file; file++)
        for (size_t i = 0; i < (*file)->count; i++) {
            size_t slot = first_slot((*file)->operators[i].name);
            while (slots[slot])
                slot = (slot + 1) % SLOTS;
            slots[slot] = &(*file)->operators[i];
        }
}

const Operator *operator_find(const char *domain, const char *name, int opset)
{
    static atomic_bool entered;
    run_once(&entered, enter_all);
    const Operator *found = NULL;
    for (size_t slot = first_slot(name); slots[slot]; slot = (slot + 1) % SLOTS) {
        const Operator *op = slots[slot];
        if (op->since <= opset && (!found || op->since > found->since) &&
            strcmp(op->name, name) == 0 && strcmp(op->domain ? op->domain : "", domain) == 0)
            found = op;
    }
    return found;
}

/* What belongs to the library as a whole: its version, errors, memory and element types. */
#include "api/internal.h"

_Static_assert(KARAT_CANCELLED == (int)STATUS_CANCELLED && KARAT_MAX_RANK == MAX_RANK &&
                   KARAT_NONE == (int)TYPE_NONE && KARAT_PRECISION_BF16 == (int)PRECISION_BF16,
               "the numbers of karat.h are those of the core");

const char *karat_version(void)
{
    return KARAT_VERSION;
}

const char *karat_last_error(void)
{
    return error_message();
}

size_t karat_memory_left(void)
{
    size_t limit = memory_limit(), used = memory_in_use();
    return limit > used ? limit - used : 0;
}

void karat_set_memory_limit(size_t bytes)
{
    memory_set_limit(bytes);
}

void karat_free(void *memory)
{
    memory_free(memory);
}

const char *karat_type_name(karat_type type)
{
    return type_name((Type)type);
}

size_t karat_type_size(karat_type type)
{
    return type_size((Type)type);
}

int karat_type_is_float(karat_type type)
{
    return type_is_float((Type)type);
}

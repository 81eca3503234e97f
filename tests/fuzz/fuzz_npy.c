/* Fuzzes the reader of .npy files. What it accepts must survive being written and read again. */
#include <stdlib.h>
#include <string.h>

#include "tools/formats/npy.h"

static bool are_equal(const karat_tensor *a, const karat_tensor *b)
{
    int rank = karat_tensor_rank(a);
    size_t bytes = karat_tensor_bytes(a);
    return karat_tensor_type(a) == karat_tensor_type(b) && rank == karat_tensor_rank(b) &&
           memcmp(karat_tensor_dims(a), karat_tensor_dims(b), rank * sizeof(int64_t)) == 0 &&
           (bytes == 0 || memcmp(karat_tensor_data(a), karat_tensor_data(b), bytes) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    karat_tensor *first, *second;
    if (!npy_decode(bytes, size, &first))
        return 0;

    char *written;
    size_t length;
    FILE *stream = open_memstream(&written, &length);
    if (!npy_write(stream, first) || fclose(stream) != 0 || !npy_decode(written, length, &second) ||
        !are_equal(first, second))
        abort();
    free(written);
    karat_tensor_free(first);
    karat_tensor_free(second);
    return 0;
}

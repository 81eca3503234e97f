/* NumPy's .npy format, versions 1 to 3. */
#ifndef KARAT_TOOLS_FORMATS_NPY_H
#define KARAT_TOOLS_FORMATS_NPY_H

#include <karat.h>
#include <stdbool.h>
#include <stdio.h>

bool is_npy(const void *bytes, size_t size);

/* Reads the bytes of a whole file, in either byte order and either order of axes. */
bool npy_decode(const void *bytes, size_t size, karat_tensor **tensor);

/* Fills a tensor from the elements in a file, where any byte but 0 is a true bool. */
void fill_from_bytes(karat_tensor *tensor, const unsigned char *bytes);

/* A type that NumPy lacks is written, with the same values, as float32, int8 or uint8.
 * Errors of the stream are left for whoever closes it. */
bool npy_write(FILE *stream, const karat_tensor *tensor);

#endif

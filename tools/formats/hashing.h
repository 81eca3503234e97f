/* SHA-256, through Nettle. */
#ifndef KARAT_TOOLS_FORMATS_HASHING_H
#define KARAT_TOOLS_FORMATS_HASHING_H

#include <karat.h>
#include <stdbool.h>

typedef struct {
    char hex[65];
} Hash;

karat_sha256 hash_bytes;

bool hash_tensor(const karat_tensor *tensor, Hash *hash);

/* Reads the file a piece at a time. */
bool hash_file(const char *path, Hash *hash);

#endif

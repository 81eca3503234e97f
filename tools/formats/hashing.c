#include "tools/formats/hashing.h"

#include <errno.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <string.h>

#include "tools/cli/message.h"

static void finish(struct sha256_ctx *context, unsigned char *digest)
{
#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(context, digest);
#else
    sha256_digest(context, SHA256_DIGEST_SIZE, digest);
#endif
}

void hash_bytes(const void *bytes, size_t size, unsigned char *digest)
{
    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, size, bytes);
    finish(&context, digest);
}

bool hash_tensor(const karat_tensor *tensor, Hash *hash)
{
    return check(karat_golden_hash(tensor, hash_bytes, hash->hex));
}

bool hash_file(const char *path, Hash *hash)
{
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return fail("cannot read %s: %s", path, strerror(errno));
    struct sha256_ctx context;
    sha256_init(&context);
    unsigned char piece[1 << 16];
    while (!feof(stream) && !ferror(stream))
        sha256_update(&context, fread(piece, 1, sizeof piece, stream), piece);
    bool ok = !ferror(stream) || fail("cannot read %s: %s", path, strerror(errno));
    fclose(stream);

    finish(&context, piece);
    *hash = (Hash){0};
    base16_encode_update(hash->hex, SHA256_DIGEST_SIZE, piece);
    return ok;
}

#include "onnx/foreign.h"

#include <string.h>
#include <strings.h>

#define EXPORT_FIRST "; export the model to ONNX first"

static const struct {
    size_t offset;
    const char *signature, *description;
} signatures[] = {
    {0, "\x80\x02", "a PyTorch checkpoint or another Python pickle" EXPORT_FIRST},
    {0, "\x80\x03", "a PyTorch checkpoint or another Python pickle" EXPORT_FIRST},
    {0, "\x80\x04", "a PyTorch checkpoint or another Python pickle" EXPORT_FIRST},
    {0, "\x80\x05", "a PyTorch checkpoint or another Python pickle" EXPORT_FIRST},
    {0, "\x89HDF", "an HDF5 (Keras) file" EXPORT_FIRST},
    {4, "TFL3", "a TensorFlow Lite model" EXPORT_FIRST},
    {0, "GGUF", "a GGUF file" EXPORT_FIRST},
    {4, "ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {0, "ftrt", "a TensorRT engine; use the .onnx file that it was built from"},
    {0, "ptrt", "a TensorRT engine; use the .onnx file that it was built from"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {257, "ustar", "a tar archive; unpack it first"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
};

enum { LOOK_AHEAD = 4096 }; /* bytes; a format shows itself in its header */

static bool has_at(Span bytes, size_t offset, const char *text)
{
    size_t length = strlen(text);
    return bytes.size >= offset + length && memcmp(bytes.data + offset, text, length) == 0;
}

static bool mentions(Span bytes, const char *text)
{
    size_t length = strlen(text);
    for (size_t i = 0; i + length <= bytes.size && i < LOOK_AHEAD; i++)
        if (strncasecmp((const char *)bytes.data + i, text, length) == 0)
            return true;
    return false;
}

static bool is_text(Span bytes)
{
    for (size_t i = 0; i < bytes.size && i < LOOK_AHEAD; i++)
        if (bytes.data[i] < ' ' && (bytes.data[i] < '\t' || bytes.data[i] > '\r'))
            return false;
    return true;
}

const char *foreign_stand_in(Span bytes)
{
    if (!is_text(bytes))
        return NULL;
    if (mentions(bytes, "version https://git-lfs"))
        return "a Git LFS pointer; `git lfs pull` fetches the real file";
    if (mentions(bytes, "<!doctype html") || mentions(bytes, "<html"))
        return "an HTML page; download the raw file instead of the page that shows it";
    return NULL;
}

const char *foreign_format(Span bytes)
{
    if (bytes.size == 0)
        return "empty";
    if (has_at(bytes, 0, "PK\3\4"))
        return mentions(bytes, "/data.pkl") || mentions(bytes, "/data/")
                   ? "a PyTorch checkpoint" EXPORT_FIRST
                   : "a zip archive, such as a PyTorch checkpoint or a download still to unpack";
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++)
        if (has_at(bytes, signatures[i].offset, signatures[i].signature))
            return signatures[i].description;
    if (foreign_stand_in(bytes))
        return foreign_stand_in(bytes);
    if (is_text(bytes))
        return mentions(bytes, "ir_version") ? "ONNX as text; save it in the binary format"
                                             : "a text file";
    if (has_at(bytes, 8, "{\""))
        return "a safetensors file, which holds weights and no graph" EXPORT_FIRST;
    return NULL;
}

/* A hash table from names to integers. `Names names = {0}` is an empty one. */
#ifndef KARAT_ONNX_NAMES_H
#define KARAT_ONNX_NAMES_H

#include "core/memory.h"

typedef struct {
    struct NameSlot *slots;
    size_t count, capacity;
} Names;

bool names_find(const Names *names, const char *name, int *number);

/* Adds the name, or changes its number. The text is not copied. */
Status names_set(Names *names, const char *name, int number);
void names_free(Names *names);

#endif

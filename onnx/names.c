#include "onnx/names.h"

#include <string.h>

typedef struct NameSlot {
    const char *name; /* NULL in a free slot */
    uint32_t hash;
    int number;
} NameSlot;

static uint32_t hash_name(const char *name)
{
    /* The seed is an address, which differs between processes: a file cannot be made of names that
     * all collide. Nothing depends on the order of the slots. */
    static const char seed;
    uint64_t hash = (uintptr_t)&seed;
    for (; *name; name++) {
        hash = (hash ^ (uint8_t)*name) * 0x9E3779B97F4A7C15u;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash;
}

/* The slot that holds the name, or the free one where it belongs. */
static NameSlot *slot_for(const Names *names, const char *name, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        NameSlot *slot = &names->slots[i & (names->capacity - 1)];
        if (!slot->name || (slot->hash == hash && strcmp(slot->name, name) == 0))
            return slot;
    }
}

static Status grow(Names *names)
{
    Names larger = {.count = names->count, .capacity = names->capacity ? 2 * names->capacity : 8};
    TRY_ALLOCATE(larger.slots, memory_allocate_zeroed(larger.capacity, sizeof *larger.slots));
    for (size_t i = 0; i < names->capacity; i++) {
        const NameSlot *slot = &names->slots[i];
        if (slot->name)
            *slot_for(&larger, slot->name, slot->hash) = *slot;
    }
    memory_free(names->slots);
    *names = larger;
    return STATUS_OK;
}

bool names_find(const Names *names, const char *name, int *number)
{
    if (names->count == 0)
        return false;
    const NameSlot *slot = slot_for(names, name, hash_name(name));
    if (slot->name)
        *number = slot->number;
    return slot->name != NULL;
}

Status names_set(Names *names, const char *name, int number)
{
    if (2 * names->count >= names->capacity)
        TRY(grow(names));
    uint32_t hash = hash_name(name);
    NameSlot *slot = slot_for(names, name, hash);
    names->count += !slot->name;
    *slot = (NameSlot){name, hash, number};
    return STATUS_OK;
}

void names_free(Names *names)
{
    memory_free(names->slots);
    *names = (Names){0};
}

/* Strings by key, and values by name. Both lists are short. */
#include "shim/shim.h"

/* The index of `name`, or `count`. */
static size_t find(char *const *names, size_t count, const char *name)
{
    size_t index = 0;
    while (index < count && strcmp(names[index], name) != 0)
        index++;
    return index;
}

/* Puts a copy of `name` after the first `count`. */
static OrtStatus *append_name(char ***names, size_t count, const char *name)
{
    char **longer;
    TRY_ALLOCATE(longer, realloc(*names, (count + 1) * sizeof *longer));
    *names = longer;
    TRY_ALLOCATE(longer[count], strdup(name));
    return NULL;
}

OrtStatus *pairs_set(OrtKeyValuePairs *pairs, const char *key, const char *value)
{
    REQUIRE(key && value, "a key or its value is NULL");
    size_t index = find(pairs->keys, pairs->count, key);
    if (index < pairs->count) {
        char *copy;
        TRY_ALLOCATE(copy, strdup(value));
        free(pairs->values[index]);
        pairs->values[index] = copy;
        return NULL;
    }
    TRY(append_name(&pairs->keys, index, key));
    OrtStatus *status = append_name(&pairs->values, index, value);
    if (status)
        free(pairs->keys[index]);
    else
        pairs->count++;
    return status;
}

OrtStatus *pairs_add_all(OrtKeyValuePairs *pairs, const OrtKeyValuePairs *others)
{
    for (size_t i = 0; i < others->count; i++)
        TRY(pairs_set(pairs, others->keys[i], others->values[i]));
    return NULL;
}

void pairs_clear(OrtKeyValuePairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        free(pairs->keys[i]);
        free(pairs->values[i]);
    }
    free(pairs->keys);
    free(pairs->values);
    *pairs = (OrtKeyValuePairs){0};
}

void CreateKeyValuePairs(OrtKeyValuePairs **pairs)
{
    *pairs = calloc(1, sizeof **pairs);
}

void AddKeyValuePair(OrtKeyValuePairs *pairs, const char *key, const char *value)
{
    ReleaseStatus(pairs_set(pairs, key, value));
}

const char *GetKeyValue(const OrtKeyValuePairs *pairs, const char *key)
{
    size_t index = key ? find(pairs->keys, pairs->count, key) : pairs->count;
    return index < pairs->count ? pairs->values[index] : NULL;
}

void GetKeyValuePairs(const OrtKeyValuePairs *pairs, const char *const **keys,
                      const char *const **values, size_t *count)
{
    *keys = (const char *const *)pairs->keys;
    *values = (const char *const *)pairs->values;
    *count = pairs->count;
}

void RemoveKeyValuePair(OrtKeyValuePairs *pairs, const char *key)
{
    size_t index = key ? find(pairs->keys, pairs->count, key) : pairs->count;
    if (index == pairs->count)
        return;
    free(pairs->keys[index]);
    free(pairs->values[index]);
    pairs->count--;
    pairs->keys[index] = pairs->keys[pairs->count];
    pairs->values[index] = pairs->values[pairs->count];
}

void ReleaseKeyValuePairs(OrtKeyValuePairs *pairs)
{
    if (pairs)
        pairs_clear(pairs);
    free(pairs);
}

OrtStatus *named_set(NamedValues *list, const char *name, const OrtValue *value)
{
    REQUIRE(name, "a name is NULL");
    size_t index = find(list->names, list->count, name);
    if (index == list->count) {
        OrtValue **longer;
        TRY_ALLOCATE(longer, realloc(list->values, (index + 1) * sizeof(OrtValue *)));
        list->values = longer;
        TRY(append_name(&list->names, index, name));
        list->values[list->count++] = NULL;
    }
    OrtValue *replaced = list->values[index];
    list->values[index] = value_retain(value);
    ReleaseValue(replaced);
    return NULL;
}

void named_clear(NamedValues *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->names[i]);
        ReleaseValue(list->values[i]);
    }
    free(list->names);
    free(list->values);
    *list = (NamedValues){0};
}

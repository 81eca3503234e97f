/* Which category of a data set each class of a detector is. */
#ifndef KARAT_TOOLS_MODEL_CATEGORIES_H
#define KARAT_TOOLS_MODEL_CATEGORIES_H

#include "tools/formats/annotations.h"

#define NO_CATEGORY SIZE_MAX

typedef struct {
    size_t *categories; /* for each class, a place among the annotations'; it goes to free() */
    size_t count;
} ClassMap;

static inline size_t category_of(ClassMap map, size_t class_index)
{
    return class_index < map.count ? map.categories[class_index] : NO_CATEGORY;
}

/* By name; or in order, for YOLO labels and for a model whose classes have only numbers. */
bool match_classes(const Annotations *truth, const karat_vision *detector, ClassMap *map);

/* With a list of --classes, drops the objects of all other categories. With NULL, says which
 * categories the detector cannot find. */
void choose_categories(Annotations *truth, const karat_vision *detector, ClassMap map,
                       const char *classes);

#endif

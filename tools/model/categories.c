#include "tools/model/categories.h"

#include <stdlib.h>
#include <string.h>

/* Roboflow lists a parent category first, which may have its child's name: so the last counts. */
static size_t category_named(Strings categories, const char *name)
{
    size_t exact = NO_CATEGORY, loose = NO_CATEGORY;
    for (size_t i = 0; i < categories.count; i++) {
        exact = strcmp(categories.items[i], name) == 0 ? i : exact;
        loose = strcasecmp(categories.items[i], name) == 0 ? i : loose;
    }
    return exact != NO_CATEGORY ? exact : loose;
}

static bool has_names(const karat_vision *detector)
{
    const char *name;
    for (size_t i = 0; (name = karat_vision_label(detector, i)); i++)
        if (name[strspn(name, "0123456789")] || strtoul(name, NULL, 10) != i)
            return true;
    return false;
}

static bool match_by_name(const Annotations *truth, const karat_vision *detector, ClassMap *map)
{
    size_t classes = karat_vision_label_count(detector), matched = 0;
    *map = (ClassMap){allocate(classes, sizeof *map->categories), classes};
    for (size_t i = 0; i < classes; i++) {
        map->categories[i] = category_named(truth->categories, karat_vision_label(detector, i));
        matched += map->categories[i] != NO_CATEGORY;
    }
    return matched || fail("no category has the name of a class of the model, such as \"%s\" "
                           "(--labels renames them)",
                           karat_vision_label(detector, classes - 1));
}

bool match_classes(const Annotations *truth, const karat_vision *detector, ClassMap *map)
{
    if (!truth->in_fractions && has_names(detector))
        return match_by_name(truth, detector, map);

    /* A list of final boxes does not show how many classes there are, or whether class 0 is the
     * background. That leaves no doubt only where the categories are numbered from 0 too. */
    size_t classes = karat_vision_label_count(detector), count = truth->categories.count;
    if (classes ? classes != count : !truth->is_numbered_from_0)
        return fail("the model's classes have no names by which to find them among the %zu "
                    "categories: give --labels",
                    count);
    if (!truth->in_fractions)
        notice("the model's classes have no names, and are taken for the categories in the order "
               "of their ids");
    *map = (ClassMap){allocate(count + 1, sizeof *map->categories), count};
    for (size_t i = 0; i < count; i++)
        map->categories[i] = i;
    return true;
}

/* Whether an item of the list, which the library has checked, names this class. */
static bool is_chosen(const char *list, const karat_vision *detector, size_t class_index)
{
    const char *name = karat_vision_label(detector, class_index);
    for (const char *item = list; item; item = strchr(item, ',')) {
        item += strspn(item, ", ");
        size_t length = strcspn(item, ",");
        if ((name && strlen(name) == length && strncasecmp(name, item, length) == 0) ||
            (length && strspn(item, "0123456789") == length &&
             strtoul(item, NULL, 10) == class_index))
            return true;
    }
    return !list;
}

void choose_categories(Annotations *truth, const karat_vision *detector, ClassMap map,
                       const char *classes)
{
    bool *findable = allocate(truth->categories.count + 1, sizeof *findable);
    bool *missed = allocate(truth->categories.count + 1, sizeof *missed);
    for (size_t i = 0; i < map.count; i++)
        if (map.categories[i] != NO_CATEGORY && is_chosen(classes, detector, i))
            findable[map.categories[i]] = true;
    for (size_t i = 0; i < truth->image_count; i++) {
        Objects *objects = &truth->images[i].objects;
        size_t kept = 0;
        for (size_t k = 0; k < objects->count; k++) {
            size_t category = objects->items[k].category;
            if (!classes && !findable[category] && !missed[category])
                notice("the model has no class \"%s\", which therefore scores 0 (--labels renames "
                       "classes)",
                       truth->categories.items[category]);
            missed[category] = !findable[category];
            if (!classes || findable[category])
                objects->items[kept++] = objects->items[k];
        }
        objects->count = kept;
    }
    free(missed);
    free(findable);
}

#include "tools/model/sets.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/tensors.h"
#include "tools/model/shapes.h"
#include "tools/render/image.h"

/* The files given for one name. */
typedef struct {
    char *name;
    Strings paths;
} Column;

typedef struct {
    const karat_model *model;
    Column *columns;
    size_t column_count;
    size_t open_inputs; /* those of the model that have no column */
    InputSets *sets;
} Sorter;

static bool is_input_file(const char *path)
{
    return !is_folder(path) && (format_of_path(path) != FORMAT_UNKNOWN || looks_like_image(path));
}

static bool is_named_like(const char *path, const char *pattern)
{
    return fnmatch(pattern, file_name_of(path), 0) == 0;
}

/* The entries of a folder that `chosen` accepts. */
static Strings select_paths(Strings paths, bool (*chosen)(const char *path))
{
    Strings selected = {0};
    for (size_t i = 0; i < paths.count; i++)
        if (chosen(paths.items[i]))
            strings_add(&selected, paths.items[i]);
    return selected;
}

/* ---- NAME=FILE and NAME=FOLDER */

static Column *column_named(Sorter *sorter, const char *name)
{
    for (size_t i = 0; i < sorter->column_count; i++)
        if (strcmp(sorter->columns[i].name, name) == 0)
            return &sorter->columns[i];
    sorter->open_inputs -=
        input_index(sorter->model, name) < karat_model_input_count(sorter->model);
    Column *column = APPEND(sorter->columns, sorter->column_count);
    column->name = format_text("%s", name);
    return column;
}

static bool add_named(Sorter *sorter, const char *option, const char *separator)
{
    char *name = format_text("%.*s", (int)(separator - option), option);
    Strings *paths = &column_named(sorter, name)->paths, entries = {0};
    free(name);
    const char *path = separator + 1;
    if (!is_folder(path)) {
        strings_add(paths, path);
        return true;
    }
    size_t before = paths->count;
    bool ok = list_folder(path, &entries);
    for (size_t i = 0; i < entries.count; i++)
        if (is_input_file(entries.items[i]))
            strings_add(paths, entries.items[i]);
    strings_release(&entries);
    return ok && (paths->count > before || fail("%s holds no tensor file and no image", path));
}

/* ---- Files and folders with no name */

static Strings *new_set(Sorter *sorter)
{
    return APPEND(sorter->sets->items, sorter->sets->count);
}

static void add_in_groups(Sorter *sorter, Strings paths, size_t group_size)
{
    Strings *set = NULL;
    for (size_t i = 0; i < paths.count; i++) {
        set = i % group_size ? set : new_set(sorter);
        strings_add(set, paths.items[i]);
    }
}

static bool are_archives(Strings paths)
{
    for (size_t i = 0; i < paths.count; i++)
        if (format_of_path(paths.items[i]) != FORMAT_NPZ)
            return false;
    return true;
}

/* For a model with several inputs, the names of the files must say which is which. */
static bool add_by_stems(Sorter *sorter, const char *folder, Strings files)
{
    Strings *set = new_set(sorter);
    bool ok = true;
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *name = file_name_of(files.items[i]), *dot = strrchr(name, '.');
        char *stem = format_text("%.*s", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
        ok =
            input_index(sorter->model, stem) < karat_model_input_count(sorter->model) ||
            fail("the model has several inputs, and it is not clear which takes %s: name the files "
                 "in %s after them, use one .npz for each set, or give -i NAME=FOLDER for each",
                 name, folder);
        *APPEND(set->items, set->count) = format_text("%s=%s", stem, files.items[i]);
        free(stem);
    }
    return ok;
}

static bool is_test_input(const char *path)
{
    return is_named_like(path, "input_[0-9]*.pb");
}

static bool is_test_set(const char *path)
{
    return is_named_like(path, "test_data_set_*") && is_folder(path);
}

/* `may_nest`: its own folders are sets, if it has no files. */
static bool add_folder(Sorter *sorter, const char *folder, bool may_nest)
{
    Strings entries = {0};
    bool ok = list_folder(folder, &entries);
    Strings numbered = select_paths(entries, is_test_input);
    Strings files = select_paths(entries, is_input_file);
    Strings test_sets = select_paths(entries, is_test_set);
    Strings folders = select_paths(entries, is_folder);
    const Strings *inner = test_sets.count ? &test_sets : &folders;

    if (may_nest && inner->count && (test_sets.count || !files.count))
        for (size_t i = 0; ok && i < inner->count; i++)
            ok = add_folder(sorter, inner->items[i], false);
    else if (numbered.count)
        add_in_groups(sorter, numbered, sorter->open_inputs > 1 ? numbered.count : 1);
    else if (!files.count)
        ok = ok && fail("%s holds no tensor file and no image", folder);
    else if (sorter->open_inputs <= 1 || are_archives(files))
        add_in_groups(sorter, files, 1);
    else
        ok = add_by_stems(sorter, folder, files);

    Strings *lists[] = {&entries, &numbered, &files, &test_sets, &folders};
    for (size_t i = 0; i < LENGTH(lists); i++)
        strings_release(lists[i]);
    return ok;
}

static bool add_loose(Sorter *sorter, Strings paths)
{
    size_t group_size = sorter->open_inputs <= 1 || are_archives(paths) ? 1 : sorter->open_inputs;
    if (paths.count > group_size && paths.count % group_size != 0)
        return fail("%zu files do not make whole sets of %zu inputs", paths.count, group_size);
    add_in_groups(sorter, paths, group_size);
    return true;
}

/* ---- Both together */

static bool join_columns(Sorter *sorter)
{
    InputSets *sets = sorter->sets;
    size_t given = sets->count, count = given ? given : 1;
    for (size_t c = 0; c < sorter->column_count; c++)
        count = count > 1 ? count : sorter->columns[c].paths.count;
    while (sets->count < count) {
        Strings *set = new_set(sorter);
        for (size_t i = 0; given && i < sets->items[0].count; i++)
            strings_add(set, sets->items[0].items[i]);
    }

    for (size_t c = 0; c < sorter->column_count; c++) {
        const Column *column = &sorter->columns[c];
        if (column->paths.count != 1 && column->paths.count != count)
            return fail("input \"%s\" has %zu files, and another has %zu", column->name,
                        column->paths.count, count);
        for (size_t i = 0; i < count; i++)
            *APPEND(sets->items[i].items, sets->items[i].count) =
                format_text("%s=%s", column->name, column->paths.items[i % column->paths.count]);
    }
    return true;
}

bool sort_into_sets(Strings files, const karat_model *model, InputSets *sets)
{
    *sets = (InputSets){0};
    Sorter sorter = {.model = model, .open_inputs = karat_model_input_count(model), .sets = sets};
    Strings unnamed = {0}, loose = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *separator = find_separator(files.items[i]);
        if (separator)
            ok = add_named(&sorter, files.items[i], separator);
        else
            strings_add(&unnamed, files.items[i]);
    }
    for (size_t i = 0; ok && i < unnamed.count; i++) {
        if (is_folder(unnamed.items[i])) {
            ok = add_loose(&sorter, loose) && add_folder(&sorter, unnamed.items[i], true);
            strings_release(&loose);
        } else {
            strings_add(&loose, unnamed.items[i]);
        }
    }
    ok = ok && add_loose(&sorter, loose) && join_columns(&sorter);

    for (size_t c = 0; c < sorter.column_count; c++) {
        free(sorter.columns[c].name);
        strings_release(&sorter.columns[c].paths);
    }
    free(sorter.columns);
    strings_release(&unnamed);
    strings_release(&loose);
    return ok;
}

void release_sets(InputSets *sets)
{
    for (size_t i = 0; i < sets->count; i++)
        strings_release(&sets->items[i]);
    free(sets->items);
}

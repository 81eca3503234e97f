#include "tools/model/audit.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/hashing.h"
#include "tools/formats/manifest.h"
#include "tools/formats/tensors.h"

/* Turns the recorded error, unless `ok`, into a problem. */
static bool note_unless(Audit *audit, bool ok)
{
    if (!ok)
        strings_add(&audit->problems, last_error());
    return ok;
}

static bool expect_tensor(const RecordedTensor *recorded, const karat_tensor *tensor)
{
    const Shape *shape = &recorded->shape;
    karat_type type = karat_tensor_type(tensor);
    ShapeText text = shape_text(karat_tensor_rank(tensor), karat_tensor_dims(tensor));
    if (type != recorded->type || karat_tensor_rank(tensor) != shape->rank ||
        memcmp(karat_tensor_dims(tensor), shape->dims, sizeof(int64_t) * shape->rank) != 0)
        return fail("it is %s %s, and the manifest has %s %s", karat_type_name(type), text.text,
                    karat_type_name(recorded->type), shape_text(shape->rank, shape->dims).text);
    Hash hash;
    return hash_tensor(tensor, &hash) &&
           (strcmp(hash.hex, recorded->sha256) == 0 || fail("its bits are not the manifest's"));
}

/* ---- The files */

static bool expect_present(const char *path)
{
    return is_regular_file(path) || fail("%s is missing", path);
}

static bool expect_file(const char *path, const char *sha256)
{
    Hash hash;
    return expect_present(path) && hash_file(path, &hash) &&
           (strcmp(hash.hex, sha256) == 0 ||
            fail("%s has changed: its bits are not the manifest's", path));
}

/* NumPy lacks some types, so its file may hold the same values in a wider one. */
static bool narrow(karat_tensor **tensor, karat_type type)
{
    karat_type stored = karat_tensor_type(*tensor);
    bool widened = type >= KARAT_BFLOAT16 && karat_type_size(type) > 0 &&
                   (stored == KARAT_FLOAT32 || karat_type_size(stored) == 1);
    if (!widened)
        return true;
    karat_tensor *narrowed = NULL, *again = NULL;
    size_t size = karat_tensor_bytes(*tensor);
    bool ok = check(karat_tensor_convert(*tensor, type, &narrowed)) &&
              check(karat_tensor_convert(narrowed, stored, &again)) &&
              (!size || memcmp(karat_tensor_data(again), karat_tensor_data(*tensor), size) == 0 ||
               fail("it has values that %s cannot hold", karat_type_name(type)));
    karat_tensor_free(again);
    karat_tensor_free(*tensor);
    *tensor = narrowed;
    return ok;
}

/* What kind of message a .pb file holds. `declared` is NULL for an intermediate. */
static karat_value_info kind_of(const RecordedTensor *recorded, const karat_value_info *declared)
{
    return (karat_value_info){.name = recorded->name,
                              .type = declared ? declared->type : KARAT_UNDEFINED,
                              .is_sequence = recorded->type == KARAT_SEQUENCE,
                              .is_optional = recorded->type == KARAT_NONE ||
                                             (declared && declared->is_optional),
                              .rank = -1};
}

/* Adds the tensor to `found`, unless the file is raw. */
static bool expect_stored(const RecordedTensor *recorded, const karat_value_info *declared,
                          const char *path, Tensors *found)
{
    TensorFormat format = format_of_path(path);
    if (format == FORMAT_RAW)
        return expect_file(path, recorded->sha256);
    if (format != FORMAT_PB && format != FORMAT_NPY)
        return fail("%s is neither .pb, .npy nor .bin", path);
    karat_value_info info = kind_of(recorded, declared);
    if (!expect_present(path) || !read_tensors(path, &info, found))
        return false;
    karat_tensor **tensor = &found->items[found->count - 1].tensor;
    return ((format == FORMAT_PB || narrow(tensor, recorded->type)) &&
            expect_tensor(recorded, *tensor)) ||
           failed_in("%s has changed", path);
}

static const karat_value_info *declaration_of(const karat_model *model, Role role, size_t index)
{
    if (role == ROLE_INTERMEDIATE)
        return NULL;
    return role == ROLE_INPUT ? karat_model_input(model, index) : karat_model_output(model, index);
}

/* Checks the files of one role, and feeds the inputs. Returns whether all were sound. */
static bool check_files(Audit *audit, karat_session *session, const RecordedSet *set, Role role)
{
    size_t problems = audit->problems.count;
    for (size_t i = 0; i < set->tensors[role].count; i++) {
        const RecordedTensor *recorded = &set->tensors[role].items[i];
        const karat_value_info *declared = declaration_of(karat_session_model(session), role, i);
        Tensors found = {0};
        bool sound = true;
        for (size_t file = 0; file < recorded->paths.count; file++)
            sound &= note_unless(
                audit, expect_stored(recorded, declared, recorded->paths.items[file], &found));
        if (sound && role == ROLE_INPUT)
            note_unless(
                audit,
                (found.count || fail("input \"%s\" has no .pb file", recorded->name)) &&
                    check(karat_session_set_input(session, recorded->name, found.items[0].tensor)));
        tensors_release(&found);
    }
    return audit->problems.count == problems;
}

/* ---- The new run */

typedef struct {
    Audit *audit;
    const RecordedSet *set;
    json_t *awaited; /* the place of each intermediate that has not been made yet, by its name */
} Rerun;

static void compare(Rerun *rerun, const RecordedTensor *recorded, const karat_tensor *computed)
{
    rerun->audit->tensors++;
    note_unless(rerun->audit,
                expect_tensor(recorded, computed) || failed_in("%s: \"%s\" comes out differently",
                                                               rerun->set->folder, recorded->name));
}

/* Each is compared as it is made, since together they may not fit in memory. */
static int watch(void *user, const karat_node_info *node, const char *name,
                 const karat_tensor *tensor)
{
    (void)node;
    Rerun *rerun = user;
    json_t *place = json_object_get(rerun->awaited, name);
    if (place) {
        compare(rerun, &rerun->set->tensors[ROLE_INTERMEDIATE].items[json_integer_value(place)],
                tensor);
        json_object_del(rerun->awaited, name);
    }
    return 0;
}

static bool run_to_outputs(Rerun *rerun, karat_session *session)
{
    const RecordedTensors *outputs = &rerun->set->tensors[ROLE_OUTPUT];
    size_t count = karat_model_output_count(karat_session_model(session));
    if (outputs->count != count)
        return fail("the manifest lists %zu outputs, and the model has %zu", outputs->count, count);
    if (!check(karat_session_select_outputs(session, NULL, 0)) ||
        !check(karat_session_run(session)))
        return false;
    for (size_t i = 0; i < count; i++)
        compare(rerun, &outputs->items[i], karat_session_output(session, i));
    return true;
}

/* Those that no output depends on. */
static bool run_to_awaited(Rerun *rerun, karat_session *session)
{
    const RecordedTensors *intermediates = &rerun->set->tensors[ROLE_INTERMEDIATE];
    const char **names = allocate(intermediates->count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < intermediates->count; i++)
        if (json_object_get(rerun->awaited, intermediates->items[i].name))
            names[count++] = intermediates->items[i].name;
    bool ok = !count || (check(karat_session_select_outputs(session, names, count)) &&
                         check(karat_session_run(session)));
    free(names);
    void *left = json_object_iter(rerun->awaited);
    return ok && (!left || fail("no node makes \"%s\"", json_object_iter_key(left)));
}

static bool compute_again(Audit *audit, karat_session *session, const RecordedSet *set)
{
    const RecordedTensors *intermediates = &set->tensors[ROLE_INTERMEDIATE];
    Rerun rerun = {audit, set, json_object()};
    for (size_t i = 0; i < intermediates->count; i++)
        json_object_set_new(rerun.awaited, intermediates->items[i].name,
                            json_integer((json_int_t)i));
    karat_session_watch(session, watch, &rerun);
    bool ok = (json_object_size(rerun.awaited) == intermediates->count ||
               fail("the manifest lists an intermediate twice")) &&
              run_to_outputs(&rerun, session) && run_to_awaited(&rerun, session);
    karat_session_watch(session, NULL, NULL);
    json_decref(rerun.awaited);
    audit->sets++;
    return ok;
}

static bool audit_set(Audit *audit, karat_session *session, const RecordedSet *set)
{
    bool fed = check_files(audit, session, set, ROLE_INPUT);
    check_files(audit, session, set, ROLE_OUTPUT);
    check_files(audit, session, set, ROLE_INTERMEDIATE);
    bool ok = !fed || compute_again(audit, session, set) || failed_in("%s", set->folder);

    /* The next set may feed other values. */
    for (size_t i = 0; i < set->tensors[ROLE_INPUT].count; i++)
        karat_session_set_input(session, set->tensors[ROLE_INPUT].items[i].name, NULL);
    return ok;
}

static bool audit_sets(Audit *audit, const Manifest *manifest, SessionOptions options)
{
    options.mode = CHOSE_EXACT;
    options.precision = (int)manifest->precision;
    options.seed.value = manifest->seed;
    karat_session *session;
    bool ok = open_session(manifest->files[0].path, &options, &session);
    for (size_t i = 0; ok && i < manifest->set_count; i++) {
        show_progress(i, manifest->set_count, manifest->sets[i].folder);
        ok = audit_set(audit, session, &manifest->sets[i]);
    }
    karat_session_free(session);
    return ok;
}

bool audit_bundle(const char *folder, const SessionOptions *machine, Audit *audit)
{
    Manifest manifest;
    bool ok = read_manifest(folder, &manifest);
    for (size_t i = 0; ok && i < manifest.file_count; i++)
        note_unless(audit, expect_file(manifest.files[i].path, manifest.files[i].sha256));

    /* With another model every tensor would differ, and none would tell why. */
    if (ok && audit->problems.count == 0)
        ok = audit_sets(audit, &manifest, *machine);
    release_manifest(&manifest);
    return ok;
}

#include "tools/model/audit.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/formats/bundle_check.h"

/* The audit of one data set. */
typedef struct {
    Audit *audit;
    karat_session *session;
    const Manifest *manifest;
    const RecordedSet *set;
    json_t *awaited; /* the place of each intermediate that has not been made yet, by its name */
} Rerun;

/* Turns the recorded error, unless `ok`, into a problem. */
static bool note_unless(Audit *audit, bool ok)
{
    if (!ok)
        strings_add(&audit->problems, last_error());
    return ok;
}

/* ---- The files */

/* NULL for an intermediate, and for what was fed in place of an initializer or a node. */
static const karat_value_info *declaration_of(const Rerun *rerun, Role role, size_t index)
{
    const karat_model *model = karat_session_model(rerun->session);
    if (role == ROLE_INTERMEDIATE)
        return NULL;
    return role == ROLE_INPUT ? karat_model_input(model, index) : karat_model_output(model, index);
}

/* A manifest has U+FFFD for each byte of a name that is not UTF-8. */
static bool spells(const char *recorded, const char *name)
{
    static const char replacement[] = "\xef\xbf\xbd";
    for (; *name; name++) {
        bool replaced = (*name & 0x80) && strncmp(name, replacement, strlen(replacement)) != 0 &&
                        strncmp(recorded, replacement, strlen(replacement)) == 0;
        if (!replaced && *recorded != *name)
            return false;
        recorded += replaced ? strlen(replacement) : 1;
    }
    return !*recorded;
}

static void check_names(Rerun *rerun, Role role, size_t index)
{
    const char *name = rerun->set->tensors[role].items[index].name;
    const karat_value_info *declared = declaration_of(rerun, role, index);
    note_unless(rerun->audit,
                !declared || spells(name, declared->name) ||
                    fail("%s: the manifest names %s %zu \"%s\", and the model names it \"%s\"",
                         rerun->set->folder, role == ROLE_INPUT ? "input" : "output", index, name,
                         declared->name));
    note_unless(rerun->audit, expect_file_names(rerun->manifest, rerun->set, role, index));
}

/* Checks a tensor's files against `tensor`, which agrees with the manifest; or if that is NULL,
 * against what the first of them holds. An input is then fed. Returns whether it could be. */
static bool check_files(Rerun *rerun, Role role, size_t index, const karat_tensor *tensor)
{
    Audit *audit = rerun->audit;
    const RecordedTensor *recorded = &rerun->set->tensors[role].items[index];
    const karat_value_info *declared = declaration_of(rerun, role, index);
    karat_tensor *stored = NULL;
    if (!tensor && !note_unless(audit, read_stored(recorded, declared, &stored)))
        return false;
    tensor = tensor ? tensor : stored;
    for (size_t i = 0; tensor && i < recorded->paths.count; i++)
        note_unless(audit, expect_stored(recorded, declared, recorded->paths.items[i], tensor));

    const char *name = declared ? declared->name : recorded->name;
    bool fed = role == ROLE_INPUT && stored &&
               note_unless(audit, check(karat_session_set_input(rerun->session, name, stored)));
    karat_tensor_free(stored);
    return fed;
}

static void check_model_files(Audit *audit, const Manifest *manifest, const karat_model *model)
{
    json_t *unlisted = json_object();
    for (size_t i = 0; karat_golden_model_file(model, i); i++)
        json_object_set_new_nocheck(unlisted, karat_golden_model_file(model, i), json_null());
    for (size_t i = 0; i < manifest->file_count; i++)
        note_unless(audit, json_object_del(unlisted, manifest->files[i].name) == 0 ||
                               fail("the manifest lists \"%s\" among the model's files, which is "
                                    "not one of them or is listed twice",
                                    manifest->files[i].name));
    for (void *left = json_object_iter(unlisted); left;
         left = json_object_iter_next(unlisted, left))
        note_unless(audit, fail("the manifest leaves out \"%s\", one of the model's files",
                                json_object_iter_key(left)));
    json_decref(unlisted);
}

/* ---- The new run */

static void compare(Rerun *rerun, Role role, size_t index, const karat_tensor *computed)
{
    const RecordedTensor *recorded = &rerun->set->tensors[role].items[index];
    rerun->audit->tensors++;
    bool same = note_unless(rerun->audit, expect_tensor(recorded, computed) ||
                                              failed_in("%s: \"%s\" comes out differently",
                                                        rerun->set->folder, recorded->name));
    check_files(rerun, role, index, same ? computed : NULL);
}

/* Each is compared as it is made, since together they may not fit in memory. */
static int watch(void *user, const karat_node_info *node, const char *name,
                 const karat_tensor *tensor)
{
    (void)node;
    Rerun *rerun = user;
    json_t *place = json_object_get(rerun->awaited, name);
    if (place) {
        compare(rerun, ROLE_INTERMEDIATE, (size_t)json_integer_value(place), tensor);
        json_object_del(rerun->awaited, name);
    }
    return 0;
}

/* Random operators draw the same numbers for each set, so each run starts from the seed. */
static bool run_to(Rerun *rerun, const char *const *names, size_t count)
{
    karat_session_set_seed(rerun->session, rerun->manifest->seed);
    return check(karat_session_select_outputs(rerun->session, names, count)) &&
           check(karat_session_run(rerun->session));
}

static bool run_to_outputs(Rerun *rerun)
{
    size_t listed = rerun->set->tensors[ROLE_OUTPUT].count;
    size_t count = karat_model_output_count(karat_session_model(rerun->session));
    if (listed != count)
        return fail("the manifest lists %zu outputs, and the model has %zu", listed, count);
    if (!run_to(rerun, NULL, 0))
        return false;
    for (size_t i = 0; i < count; i++)
        compare(rerun, ROLE_OUTPUT, i, karat_session_output(rerun->session, i));
    return true;
}

/* Those that no output depends on. */
static bool run_to_awaited(Rerun *rerun)
{
    const RecordedTensors *intermediates = &rerun->set->tensors[ROLE_INTERMEDIATE];
    const char **names = allocate(intermediates->count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < intermediates->count; i++)
        if (json_object_get(rerun->awaited, intermediates->items[i].name))
            names[count++] = intermediates->items[i].name;
    bool ok = !count || run_to(rerun, names, count);
    free(names);
    void *left = json_object_iter(rerun->awaited);
    return ok && (!left || fail("no node makes \"%s\"", json_object_iter_key(left)));
}

static bool compute_again(Rerun *rerun)
{
    const RecordedTensors *intermediates = &rerun->set->tensors[ROLE_INTERMEDIATE];
    rerun->awaited = json_object();
    for (size_t i = 0; i < intermediates->count; i++)
        json_object_set_new(rerun->awaited, intermediates->items[i].name,
                            json_integer((json_int_t)i));
    karat_session_watch(rerun->session, watch, rerun);
    bool ok = (json_object_size(rerun->awaited) == intermediates->count ||
               fail("the manifest lists an intermediate twice")) &&
              run_to_outputs(rerun) && run_to_awaited(rerun);
    karat_session_watch(rerun->session, NULL, NULL);
    json_decref(rerun->awaited);
    rerun->audit->sets++;
    return ok;
}

static bool audit_set(Rerun *rerun)
{
    const RecordedTensors *tensors = rerun->set->tensors;
    for (Role role = ROLE_INPUT; role < ROLE_COUNT; role++)
        for (size_t i = 0; i < tensors[role].count; i++)
            check_names(rerun, role, i);
    bool fed = true;
    for (size_t i = 0; i < tensors[ROLE_INPUT].count; i++)
        fed &= check_files(rerun, ROLE_INPUT, i, NULL);

    bool ok = !fed || compute_again(rerun) || failed_in("%s", rerun->set->folder);
    for (Role role = ROLE_OUTPUT; !fed && role < ROLE_COUNT; role++)
        for (size_t i = 0; i < tensors[role].count; i++)
            check_files(rerun, role, i, NULL);

    /* The next set may feed other values. */
    for (size_t i = 0; i < tensors[ROLE_INPUT].count; i++) {
        const karat_value_info *declared = declaration_of(rerun, ROLE_INPUT, i);
        const char *name = declared ? declared->name : tensors[ROLE_INPUT].items[i].name;
        karat_session_set_input(rerun->session, name, NULL);
    }
    return ok;
}

static bool audit_sets(Audit *audit, const Manifest *manifest, SessionOptions options)
{
    options.mode = CHOSE_EXACT;
    options.precision = (int)manifest->precision;
    karat_session *session;
    bool ok = open_session(manifest->files[0].path, &options, &session);
    if (ok)
        check_model_files(audit, manifest, karat_session_model(session));
    for (size_t i = 0; ok && i < manifest->set_count; i++) {
        show_progress(i, manifest->set_count, manifest->sets[i].folder);
        ok = audit_set(&(Rerun){
            .audit = audit, .session = session, .manifest = manifest, .set = &manifest->sets[i]});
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

    Strings unlisted = {0};
    ok = ok && find_unlisted(folder, &manifest, &unlisted);
    for (size_t i = 0; i < unlisted.count; i++)
        note_unless(audit, fail("%s is not in the manifest", unlisted.items[i]));
    strings_release(&unlisted);
    release_manifest(&manifest);
    return ok;
}

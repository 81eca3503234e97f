/* Golden bundles: runs the model on each set of inputs. */
#include <string.h>

#include "api/golden/bundle_files.h"
#include "api/model_files.h"
#include "api/subject.h"

enum { LONGEST_STEM = 120 };

struct karat_golden {
    karat_session *session;
    BundleFiles files;
    bool includes_all, *included; /* for each value */
    bool open;                    /* nothing has failed, and it is not finished */
};

static Status begin(karat_golden *golden, const char *folder, const char *format)
{
    if (strcmp(format, "pb") != 0 && strcmp(format, "npy") != 0 && strcmp(format, "raw") != 0)
        return fail(STATUS_BAD_INPUT, "the format \"%s\" is none of pb, npy and raw", format);
    Pool *pool = &golden->files.staging.pool;
    TRY_ALLOCATE(golden->files.manifest.format, pool_format(pool, "%s", format));

    size_t values = (size_t)golden->session->model->onnx.graph.value_count;
    TRY_ALLOCATE(golden->included, pool_allocate(pool, values, sizeof(bool)));
    TRY((Status)karat_golden_check_folder(folder));
    return staging_begin(&golden->files.staging, folder);
}

karat_status karat_golden_create(karat_session *session, const char *folder, const char *format,
                                 karat_sha256 *sha256, karat_golden **created)
{
    *created = NULL;
    karat_golden *golden = memory_allocate(1, sizeof *golden);
    if (!golden)
        return KARAT_OUT_OF_MEMORY;
    Manifest manifest = {.precision = session->runtime.precision, .seed = session->runtime.seed};
    *golden = (karat_golden){
        .session = session, .files = {.manifest = manifest, .sha256 = sha256}, .open = true};
    Status status = begin(golden, folder, format);
    if (status == STATUS_OK)
        *created = golden;
    else
        karat_golden_free(golden);
    return (karat_status)status;
}

void karat_golden_free(karat_golden *golden)
{
    if (!golden)
        return;
    staging_release(&golden->files.staging);
    memory_free(golden);
}

karat_status karat_golden_include(karat_golden *golden, const char *name)
{
    if (!name) {
        golden->includes_all = true;
        return KARAT_OK;
    }
    int value;
    API_TRY(model_find_value(golden->session->model, name, &value));
    if (golden->session->model->onnx.graph.values[value].producer == NO_NODE)
        return api_fail(KARAT_BAD_INPUT,
                        "\"%s\" is an input or a weight, which a bundle holds anyway", name);
    golden->included[value] = true;
    return KARAT_OK;
}

/* ---- A data set */

typedef struct {
    karat_golden *golden;
    Subject subject;
    Binding *wanted; /* the outputs, then the intermediates that they may not need */
    int wanted_count;
    int number;
    SetEntry entry;
    Pool pool;
} DataSet;

static Status add_numbered(DataSet *set, const char *role, const Binding *binding,
                           TensorEntries *list)
{
    const char *stem;
    TRY_ALLOCATE(stem,
                 pool_format(&set->pool, SET_FOLDER "%d/%s_%d", set->number, role, list->count));
    return bundle_add_value(&set->golden->files, stem, true,
                            &set->subject.graph->values[binding->value], &binding->tensor, list);
}

/* The model's inputs in its order, then whatever else is fed. */
static Status add_inputs(DataSet *set)
{
    const Subject *subject = &set->subject;
    const Graph *graph = subject->graph;
    for (int i = 0; i < graph->input_count; i++) {
        const Value *input = &graph->values[graph->inputs[i]];
        const Binding *feed = subject_find_feed(subject, graph->inputs[i]);
        if (!feed && !input->constant.type)
            return fail(STATUS_BAD_INPUT, "no tensor was given for \"%s\"", input->name);
        if (!input->constant.type)
            TRY(add_numbered(set, "input", feed, &set->entry.inputs));
    }
    for (int i = 0; i < subject->feed_count; i++) {
        const Value *fed = &graph->values[subject->feeds[i].value];
        if (fed->constant.type || fed->producer != NO_NODE)
            TRY(add_numbered(set, "input", &subject->feeds[i], &set->entry.inputs));
    }
    return STATUS_OK;
}

/* Each goes to the disk as it is made. Its number keeps file names apart, and in order. */
static Status add_intermediate(void *context, int node, int value, const Tensor *tensor)
{
    (void)node;
    DataSet *set = context;
    karat_golden *golden = set->golden;
    const Value *made = &set->subject.graph->values[value];
    if (!(golden->includes_all || golden->included[value]) ||
        is_graph_output(set->subject.graph, value))
        return STATUS_OK;
    if (!is_utf8(made->name))
        return fail(STATUS_UNSUPPORTED,
                    "a manifest cannot hold the name \"%s\", which is not UTF-8", made->name);

    char *name, *stem;
    TRY_ALLOCATE(name, pool_format(&set->pool, "%.*s", LONGEST_STEM, made->name));
    for (char *c = name; *(c += strspn(c, PLAIN_CHARACTERS));)
        *c = '_';
    TensorEntries *list = &set->entry.intermediates;
    TRY_ALLOCATE(stem, pool_format(&set->pool, SET_FOLDER "%d/tensors/%04d_%s", set->number,
                                   list->count, name));
    return bundle_add_value(&golden->files, stem, false, made, tensor, list);
}

static Status run(DataSet *set)
{
    const karat_golden *golden = set->golden;
    const Subject *subject = &set->subject;
    const Graph *graph = subject->graph;
    TRY_ALLOCATE(set->wanted,
                 pool_allocate(&set->pool, (size_t)graph->output_count + (size_t)graph->value_count,
                               sizeof(Binding)));
    for (int i = 0; i < graph->output_count; i++)
        set->wanted[set->wanted_count++].value = graph->outputs[i];
    for (int value = 0; value < graph->value_count; value++)
        if (golden->included[value])
            set->wanted[set->wanted_count++].value = value;

    subject->runtime->observer = (Observer){.value = add_intermediate, .context = set};
    TRY(run_graph(subject->runtime, graph, subject->feeds, subject->feed_count, set->wanted,
                  set->wanted_count));
    for (int i = 0; i < graph->output_count; i++)
        TRY(add_numbered(set, "output", &set->wanted[i], &set->entry.outputs));
    return STATUS_OK;
}

static Status add_set(DataSet *set, const char *label)
{
    karat_golden *golden = set->golden;
    Manifest *manifest = &golden->files.manifest;
    Pool *pool = &golden->files.staging.pool;
    const Runtime *runtime = &golden->session->runtime;
    if (runtime->precision != manifest->precision || runtime->seed != manifest->seed)
        return fail(STATUS_BAD_INPUT, "all sets of a bundle must have the same precision and seed");
    TRY_ALLOCATE(set->entry.label, pool_format(pool, "%s", label ? label : ""));
    TRY(subject_create(&set->subject, golden->session));
    TRY(add_inputs(set));
    TRY(run(set));

    SetEntry *sets;
    TRY_ALLOCATE(sets, pool_grow(pool, manifest->sets, (size_t)manifest->set_count, sizeof *sets));
    manifest->sets = sets;
    sets[manifest->set_count++] = set->entry;
    return STATUS_OK;
}

static Status expect_open(const karat_golden *golden)
{
    return golden->open ? STATUS_OK
                        : fail(STATUS_BAD_INPUT, "the bundle is finished, or has failed");
}

karat_status karat_golden_add(karat_golden *golden, const char *label)
{
    API_TRY(expect_open(golden));
    Loan loan = borrow_session(golden->session);
    DataSet set = {.golden = golden, .number = golden->files.manifest.set_count};
    Status status = add_set(&set, label);
    return_session(golden->session, loan);
    for (int i = 0; i < set.wanted_count; i++)
        tensor_release(&set.wanted[i].tensor);
    subject_release(&set.subject);
    pool_free(&set.pool);
    golden->open = status == STATUS_OK;
    return (karat_status)status;
}

karat_status karat_golden_finish(karat_golden *golden)
{
    BundleFiles *files = &golden->files;
    API_TRY(expect_open(golden));
    if (files->manifest.set_count == 0)
        return api_fail(KARAT_BAD_INPUT, "a bundle needs at least one set of inputs");
    golden->open = false;
    API_TRY(model_check_files(golden->session->model));
    API_TRY(bundle_add_model(files, golden->session->model));

    Text text = {.pool = &files->staging.pool};
    const char *printed;
    manifest_print(&files->manifest, &text);
    API_TRY(text_finish(&text, &printed));
    API_TRY(staging_write(&files->staging, MANIFEST, (Span){0},
                          (Span){(const uint8_t *)printed, text.length}));
    return (karat_status)staging_commit(&files->staging);
}

/* Golden bundles: runs the model on each set of inputs, and keeps the manifest. */
#include <inttypes.h>
#include <string.h>

#include "api/golden/bundle_files.h"
#include "api/subject.h"

enum { FORMAT_VERSION = 1, LONGEST_STEM = 120 };
static const char *const format_names[] = {
    [FILES_PB] = "pb", [FILES_NPY] = "npy", [FILES_RAW] = "raw"};

struct karat_golden {
    karat_session *session;
    Precision precision;
    uint64_t seed;
    BundleFiles files;
    bool includes_all, *included; /* for each value */
    int set_count;
    Text sets;
    bool open; /* nothing has failed, and it is not finished */
    Pool pool;
};

static Status begin(karat_golden *golden, const char *folder, const char *format)
{
    size_t known = 0, count = sizeof format_names / sizeof *format_names;
    while (known < count && strcmp(format, format_names[known]) != 0)
        known++;
    if (known == count)
        return fail(STATUS_BAD_INPUT, "the format \"%s\" is none of pb, npy and raw", format);
    golden->files.format = (FileFormat)known;

    size_t values = (size_t)golden->session->model->onnx.graph.value_count;
    TRY_ALLOCATE(golden->included, pool_allocate(&golden->pool, values, sizeof(bool)));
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
    *golden = (karat_golden){.session = session,
                             .precision = session->runtime.precision,
                             .seed = session->runtime.seed,
                             .files = {.sha256 = sha256},
                             .sets = {.pool = &golden->pool},
                             .open = true};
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
    pool_free(&golden->pool);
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
    int wanted_count, intermediate_count;
    Text inputs, outputs, intermediates;
    Pool pool;
} DataSet;

static Status add_numbered(DataSet *set, const char *role, int number, const Binding *binding,
                           Text *list)
{
    const char *stem;
    TRY_ALLOCATE(stem, pool_format(&set->pool, "test_data_set_%d/%s_%d", set->golden->set_count,
                                   role, number));
    return bundle_add_value(&set->golden->files, stem, true,
                            &set->subject.graph->values[binding->value], &binding->tensor, list);
}

/* The model's inputs in its order, then whatever else is fed. */
static Status add_inputs(DataSet *set)
{
    const Subject *subject = &set->subject;
    const Graph *graph = subject->graph;
    int count = 0;
    for (int i = 0; i < graph->input_count; i++) {
        const Value *input = &graph->values[graph->inputs[i]];
        const Binding *feed = subject_find_feed(subject, graph->inputs[i]);
        if (!feed && !input->constant.type)
            return fail(STATUS_BAD_INPUT, "no tensor was given for \"%s\"", input->name);
        if (!input->constant.type)
            TRY(add_numbered(set, "input", count++, feed, &set->inputs));
    }
    for (int i = 0; i < subject->feed_count; i++) {
        const Value *fed = &graph->values[subject->feeds[i].value];
        if (fed->constant.type || fed->producer != NO_NODE)
            TRY(add_numbered(set, "input", count++, &subject->feeds[i], &set->inputs));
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
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    for (char *c = name + strspn(name, harmless); *c; c += strspn(c, harmless))
        *c = '_';
    TRY_ALLOCATE(stem, pool_format(&set->pool, "test_data_set_%d/tensors/%04d_%s",
                                   golden->set_count, set->intermediate_count++, name));
    return bundle_add_value(&golden->files, stem, false, made, tensor, &set->intermediates);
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
        TRY(add_numbered(set, "output", i, &set->wanted[i], &set->outputs));
    return STATUS_OK;
}

static Status add_list(Text *sets, const char *key, const Text *list)
{
    const char *entries;
    TRY(text_finish(list, &entries));
    text_add(sets, ",\n      \"%s\": [%s%s]", key, entries, *entries ? "\n      " : "");
    return STATUS_OK;
}

static Status add_set(DataSet *set, const char *label)
{
    karat_golden *golden = set->golden;
    const Runtime *runtime = &golden->session->runtime;
    if (runtime->precision != golden->precision || runtime->seed != golden->seed)
        return fail(STATUS_BAD_INPUT, "all sets of a bundle must have the same precision and seed");
    set->inputs = set->outputs = set->intermediates = (Text){.pool = &set->pool};
    TRY(subject_create(&set->subject, golden->session));
    TRY(add_inputs(set));
    TRY(run(set));

    Text *sets = &golden->sets;
    text_add(sets, "%s\n    {\n      \"folder\": \"test_data_set_%d\",\n      \"label\": ",
             golden->set_count ? "," : "", golden->set_count);
    text_add_json(sets, label ? label : "");
    TRY(add_list(sets, "inputs", &set->inputs));
    TRY(add_list(sets, "outputs", &set->outputs));
    TRY(add_list(sets, "intermediates", &set->intermediates));
    text_add(sets, "\n    }");
    golden->set_count++;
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
    DataSet set = {.golden = golden};
    Status status = add_set(&set, label);
    return_session(golden->session, loan);
    for (int i = 0; i < set.wanted_count; i++)
        tensor_release(&set.wanted[i].tensor);
    subject_release(&set.subject);
    pool_free(&set.pool);
    golden->open = status == STATUS_OK;
    return (karat_status)status;
}

/* ---- The model and the manifest */

static Status add_model(karat_golden *golden, Text *manifest)
{
    const karat_model *model = golden->session->model;
    text_add(manifest, "  \"model\": ");
    TRY(bundle_add_file(&golden->files, "model.onnx", model->file.bytes, manifest));
    text_add(manifest, ", \"external_data\": [");
    for (int i = 0; i < model->external.count; i++) {
        const ExternalFile *file = &model->external.files[i];
        text_add(manifest, "%s\n    ", i ? "," : "");
        TRY(bundle_add_file(&golden->files, file->location, file->contents.bytes, manifest));
        text_add(manifest, "}");
    }
    text_add(manifest, "]},\n");
    return STATUS_OK;
}

static Status finish(karat_golden *golden)
{
    TRY(expect_open(golden));
    if (golden->set_count == 0)
        return fail(STATUS_BAD_INPUT, "a bundle needs at least one set of inputs");
    golden->open = false;

    const char *sets, *whole;
    TRY(text_finish(&golden->sets, &sets));
    Text manifest = {.pool = &golden->pool};
    text_add(&manifest,
             "{\n  \"format\": \"" SIGNATURE
             "\",\n  \"version\": %d,\n  \"written_by\": \"karat " KARAT_VERSION "\",\n",
             FORMAT_VERSION);
    TRY(add_model(golden, &manifest));
    text_add(&manifest,
             "  \"options\": {\"mode\": \"exact\", \"precision\": \"%s\", \"seed\": \"%" PRIu64
             "\", \"format\": \"%s\"},\n",
             precision_name(golden->precision), golden->seed, format_names[golden->files.format]);
    text_add(&manifest, "  \"data_sets\": [%s\n  ]\n}\n", sets);
    TRY(text_finish(&manifest, &whole));

    Staging *staging = &golden->files.staging;
    TRY(staging_write(staging, MANIFEST, (Span){0},
                      (Span){(const uint8_t *)whole, manifest.length}));
    TRY((Status)karat_golden_check_folder(staging->destination));
    return staging_commit(staging);
}

karat_status karat_golden_finish(karat_golden *golden)
{
    return (karat_status)finish(golden);
}

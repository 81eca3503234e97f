/* The public face of a diff: it collects the dump and the settings, and runs the stages. */
#include "api/diff/diff.h"

#include <math.h>
#include <string.h>

#include "api/model_files.h"

const char *karat_verdict_name(karat_verdict verdict)
{
    static const char *const names[] = {"rounding", "bug", "undecided", "skipped"};
    return (size_t)verdict < sizeof names / sizeof *names ? names[verdict] : "unknown";
}

karat_status karat_diff_create(karat_session *session, karat_diff **diff)
{
    *diff = memory_allocate_zeroed(1, sizeof **diff);
    if (!*diff)
        return KARAT_OUT_OF_MEMORY;
    (*diff)->session = session;
    (*diff)->precision = NOT_GIVEN;
    return KARAT_OK;
}

void karat_diff_free(karat_diff *diff)
{
    if (!diff)
        return;
    for (size_t i = 0; i < diff->dump.count; i++) {
        Dumped *dumped = &diff->dump.tensors[i];
        tensor_release(&dumped->tensor);
        tensor_release(&dumped->integers);
        tensor_release(&dumped->masked);
        tensor_release(&dumped->stand_in);
    }
    for (int i = 0; diff->outputs && i < diff->subject.graph->output_count; i++)
        tensor_release(&diff->outputs[i]);
    forget_faults(diff);
    subject_release(&diff->subject);
    pool_free(&diff->pool);
    memory_free(diff);
}

static Status expect_not_started(const karat_diff *diff)
{
    return diff->started ? fail(STATUS_BAD_INPUT, "this diff has already been run") : STATUS_OK;
}

Status add_dumped(karat_diff *diff, const char *name, const Tensor *tensor, int digits)
{
    TRY(expect_not_started(diff));
    Dump *dump = &diff->dump;
    Dumped *tensors;
    TRY_ALLOCATE(tensors, pool_grow(&diff->pool, dump->tensors, dump->count, sizeof *tensors));
    dump->tensors = tensors;
    Dumped *dumped = &tensors[dump->count];
    *dumped = (Dumped){.digits = digits, .value = NO_VALUE};
    TRY_ALLOCATE(dumped->name, pool_string(&diff->pool, name, strlen(name)));
    TRY(tensor_keep(tensor, &dumped->tensor));
    dumped->tensor.identity = 0;
    dump->count++;
    return STATUS_OK;
}

karat_status karat_diff_add(karat_diff *diff, const char *name, const karat_tensor *tensor,
                            int digits)
{
    enum { MOST_DIGITS = 17 }; /* a double has no more */
    if (digits < 0)
        return api_fail(KARAT_BAD_INPUT, "a value cannot have %d digits", digits);
    return (karat_status)add_dumped(diff, name, &tensor->tensor, digits < MOST_DIGITS ? digits : 0);
}

karat_status karat_diff_add_bytes(karat_diff *diff, const char *name, const void *bytes,
                                  size_t size)
{
    Tensor view = {.type = TYPE_UINT8, .shape = {1, {(int64_t)size}}, .data = (void *)bytes};
    API_TRY(add_dumped(diff, name, &view, 0));
    diff->dump.tensors[diff->dump.count - 1].untyped = true;
    return KARAT_OK;
}

static Status add_alias(karat_diff *diff, const char *theirs, const char *ours)
{
    TRY(expect_not_started(diff));
    Dump *dump = &diff->dump;
    Alias alias, *aliases;
    TRY(error_context(model_find_value(diff->session->model, ours, &alias.value),
                      "cannot map \"%s\"", theirs));
    TRY_ALLOCATE(alias.name, pool_string(&diff->pool, theirs, strlen(theirs)));
    TRY_ALLOCATE(aliases,
                 pool_grow(&diff->pool, dump->aliases, dump->alias_count, sizeof *aliases));
    dump->aliases = aliases;
    aliases[dump->alias_count++] = alias;
    return STATUS_OK;
}

karat_status karat_diff_map(karat_diff *diff, const char *their_name, const char *name)
{
    return (karat_status)add_alias(diff, their_name, name);
}

karat_status karat_diff_set_precision(karat_diff *diff, const char *precision)
{
    API_TRY(expect_not_started(diff));
    diff->precision = NOT_GIVEN;
    for (int i = 0; precision && i <= AS_INT8; i++)
        if (strcmp(precision, arithmetics[i].name) == 0)
            diff->precision = i;
    if (precision && diff->precision == NOT_GIVEN)
        return api_fail(
            KARAT_BAD_INPUT,
            "the precision \"%s\" is none of f64, f32, tf32, f16, f16acc, bf16 and int8",
            precision);
    return KARAT_OK;
}

karat_status karat_diff_set_tolerance(karat_diff *diff, double rtol, double atol)
{
    API_TRY(expect_not_started(diff));
    if (!(rtol >= 0 && atol >= 0 && isfinite(rtol + atol)))
        return api_fail(KARAT_BAD_INPUT, "a tolerance must be finite, and not negative");
    diff->has_tolerance = true;
    diff->rtol = rtol;
    diff->atol = atol;
    return KARAT_OK;
}

karat_status karat_diff_set_task(karat_diff *diff, const char *task)
{
    API_TRY(expect_not_started(diff));
    if (task && !is_listed(" detect pose classify none ", task))
        return api_fail(KARAT_BAD_INPUT,
                        "the task \"%s\" is none of detect, pose, classify and none", task);
    diff->task = task ? pool_format(&diff->pool, "%s", task) : NULL;
    return task && !diff->task ? KARAT_OUT_OF_MEMORY : KARAT_OK;
}

static Status add_decoding(karat_diff *diff, const char *name, const char *value)
{
    TRY(expect_not_started(diff));
    karat_setting setting, *settings;
    TRY_ALLOCATE(setting.name, pool_format(&diff->pool, "%s", name));
    TRY_ALLOCATE(setting.value, pool_format(&diff->pool, "%s", value));
    TRY_ALLOCATE(settings,
                 pool_grow(&diff->pool, diff->decoding, diff->decoding_count, sizeof *settings));
    diff->decoding = settings;
    settings[diff->decoding_count++] = setting;
    return STATUS_OK;
}

karat_status karat_diff_set_decoding(karat_diff *diff, const char *name, const char *value)
{
    return (karat_status)add_decoding(diff, name, value);
}

void karat_diff_watch(karat_diff *diff, karat_progress *progress, void *user)
{
    diff->progress = (Progress){progress, user};
}

/* A flat or untyped input takes its shape and type from the declaration. */
static Status feed_from_dump(karat_diff *diff, const Dumped *dumped)
{
    const Declaration *declared = diff->subject.graph->values[dumped->value].declaration;
    Tensor view = dumped->tensor, input;
    if (!type_in(view.type, TYPES_TENSOR) || !type_in(declared->type, TYPES_TENSOR))
        return subject_feed(&diff->subject, dumped->value, &view);
    if (dumped->untyped) {
        view.type = declared->type;
        view.shape.dims[0] /= (int64_t)type_size(declared->type);
    }
    if (view.shape.rank == 1 && declared->has_shape && shape_check(&declared->shape) == STATUS_OK &&
        shape_count(&declared->shape) == tensor_count(&view))
        view.shape = declared->shape;

    TRY(tensor_convert(&view, declared->type, &input));
    Status status = check_feed(diff->session->model, dumped->value, &input);
    if (status == STATUS_OK)
        status = subject_feed(&diff->subject, dumped->value, &input);
    tensor_release(&input);
    return error_context(status, "\"%s\" of the dump", dumped->name);
}

static Status complete_feeds(karat_diff *diff)
{
    const Graph *graph = diff->subject.graph;
    for (int i = 0; i < graph->input_count; i++) {
        int value = graph->inputs[i];
        if (diff->dump.of_value[value] && !graph->values[value].constant.type &&
            !subject_find_feed(&diff->subject, value))
            TRY(feed_from_dump(diff, diff->dump.of_value[value]));
    }
    return STATUS_OK;
}

/* Inputs and weights that agree say nothing about a runtime. */
static Status expect_a_match(const karat_diff *diff)
{
    const Graph *graph = diff->subject.graph;
    const Dumped *first_unmatched = NULL;
    for (size_t i = diff->dump.count; i-- > 0;) {
        const Dumped *dumped = &diff->dump.tensors[i];
        if (dumped->value == NO_VALUE)
            first_unmatched = dumped;
        else if (is_graph_output(graph, dumped->value) ||
                 (graph->values[dumped->value].producer != NO_NODE &&
                  (!diff->forms || varies(diff, dumped->value))))
            return STATUS_OK;
    }
    if (!first_unmatched)
        return fail(STATUS_BAD_INPUT, "the dump holds no tensor that the model computes");
    const char *example = graph->output_count ? graph->values[graph->outputs[0]].name : "";
    return fail(
        STATUS_BAD_INPUT,
        "nothing in the dump matches a tensor that the model computes: it has \"%s\"%s%s%s, "
        "and the model names such as \"%s\"; map one to the other",
        first_unmatched->name, first_unmatched->left_out ? " (" : "",
        first_unmatched->left_out ? first_unmatched->left_out : "",
        first_unmatched->left_out ? ")" : "", example);
}

static Status run(karat_diff *diff)
{
    diff->report = (karat_diff_report){.precision = "",
                                       .precision_reason = "",
                                       .limit = diff->has_tolerance ? 1 : KARAT_DIFF_LIMIT,
                                       .remedy = "",
                                       .task = ""};
    TRY(model_check_files(diff->session->model));
    TRY(subject_create(&diff->subject, diff->session));
    const Graph *graph = diff->subject.graph;
    for (int n = 0; n < graph->node_count; n++) {
        Role role = role_of(&graph->nodes[n]);
        diff->quantized = diff->quantized || role == ROLE_QUANTIZE || role == ROLE_REQUANTIZE;
    }
    TRY(match_names(&diff->dump, graph, &diff->pool));
    TRY(complete_feeds(diff));
    TRY(match_modules(diff));
    TRY(expect_a_match(diff));
    TRY(survey(diff));
    TRY(expect_a_match(diff));
    TRY(segment_create(&diff->segment, graph, &diff->pool));
    TRY(stage_create(&diff->stage, &diff->subject));
    TRY(reach_verdict(diff));
    TRY(complete_report(diff));
    TRY(compare_answers(diff));
    TRY(write_headline(diff));
    return write_summary(diff);
}

karat_status karat_diff_run(karat_diff *diff, const karat_diff_report **report)
{
    *report = NULL;
    API_TRY(expect_not_started(diff));
    diff->started = true;
    Loan loan = borrow_session(diff->session);
    Status status = run(diff);
    stage_release(&diff->stage);
    return_session(diff->session, loan);
    diff->finished = status == STATUS_OK;
    if (diff->finished)
        *report = &diff->report;
    return (karat_status)status;
}

size_t karat_diff_match_count(const karat_diff *diff)
{
    size_t count = 0;
    for (size_t i = 0; i < diff->dump.count; i++)
        count += diff->dump.tensors[i].value != NO_VALUE;
    return count;
}

const karat_diff_tensor_info *karat_diff_tensor(const karat_diff *diff, size_t index)
{
    return diff->finished && index < diff->report.tensor_count ? &diff->matched[index]->info : NULL;
}

#include "api/diff/advice.h"

#include <math.h>
#include <string.h>

#include "api/diff/lanes.h"
#include "api/diff/overflow.h"
#include "api/diff/score.h"
#include "api/model_files.h"

enum { SHOWN_LAYERS = 12 };

karat_status karat_advice_create(karat_session *session, const char *precision,
                                 karat_advice **advice)
{
    *advice = NULL;
    if (!is_listed(" f16 bf16 int8 ", precision) || strchr(precision, ' '))
        return api_fail(KARAT_BAD_INPUT, "the precision \"%s\" is none of f16, bf16 and int8",
                        precision);
    *advice = memory_allocate_zeroed(1, sizeof **advice);
    if (!*advice)
        return KARAT_OUT_OF_MEMORY;
    **advice = (karat_advice){session, &session->model->onnx.graph,
                              *precision == 'f'   ? AS_F16
                              : *precision == 'b' ? AS_BF16
                                                  : AS_INT8,
                              .tolerance = 0.01};
    return KARAT_OK;
}

void karat_advice_free(karat_advice *advice)
{
    if (!advice)
        return;
    for (size_t i = 0; i < advice->set_count; i++) {
        InputSet *set = advice->sets[i];
        for (int k = 0; set->expected && k < advice->graph->output_count; k++)
            tensor_release(&set->expected[k]);
        stage_release(&set->stage);
        subject_release(&set->subject);
    }
    pool_free(&advice->pool);
    memory_free(advice);
}

static Status expect_not_started(const karat_advice *advice)
{
    return advice->started ? fail(STATUS_BAD_INPUT, "this search has already been run") : STATUS_OK;
}

karat_status karat_advice_set_tolerance(karat_advice *advice, double error, double rtol,
                                        double atol)
{
    API_TRY(expect_not_started(advice));
    if (!(error >= 0 && rtol >= 0 && atol >= 0 && isfinite(error + rtol + atol)))
        return api_fail(KARAT_BAD_INPUT, "a tolerance must be finite, and not negative");
    advice->tolerance = rtol > 0 || atol > 0 ? 1 : error;
    advice->rtol = rtol;
    advice->atol = atol;
    return KARAT_OK;
}

void karat_advice_watch(karat_advice *advice, karat_progress *progress, void *user)
{
    advice->progress = (Progress){progress, user};
}

static Status add_set(karat_advice *advice)
{
    TRY(expect_not_started(advice));
    InputSet *set, **sets;
    TRY_ALLOCATE(set, pool_allocate(&advice->pool, 1, sizeof *set));
    TRY_ALLOCATE(set->expected,
                 pool_allocate(&advice->pool, (size_t)advice->graph->output_count, sizeof(Tensor)));
    TRY_ALLOCATE(sets,
                 pool_grow(&advice->pool, advice->sets, advice->set_count, sizeof(InputSet *)));
    advice->sets = sets;
    Status status = subject_create(&set->subject, advice->session);
    if (status == STATUS_OK)
        sets[advice->set_count++] = set;
    else
        subject_release(&set->subject);
    return status;
}

karat_status karat_advice_add(karat_advice *advice)
{
    return (karat_status)add_set(advice);
}

/* ---- Runs */

static Status inspect_nodes(karat_advice *advice, Lanes *lanes)
{
    for (int n = 0; n < advice->graph->node_count; n++) {
        const Node *node = &advice->graph->nodes[n];
        if (!lanes->needed[n])
            continue;
        lanes_load(lanes, 0, node);
        TRY(lanes_run(lanes, 0, node, PRECISION_F64));
        if (advice->arithmetic == AS_F16 && find_hidden_overflow(node, lanes->inputs).place)
            advice->overflows[n] = advice->computes[n] = true;
        for (int i = 0; i < node->input_count; i++) /* as an ArgMax does, it may only read floats */
            if (lanes->inputs[i].type == TYPE_FLOAT64 && !(node->op->flags & OP_READS_SHAPE))
                advice->computes[n] = advice->computes[n] || !lanes->inputs[i].identity;
        for (int i = 0; i < node->output_count; i++) {
            if (!lanes_make(lanes, node->outputs[i]))
                continue;
            const Tensor *made = lane_value(lanes, 0, node->outputs[i]);
            advice->computes[n] =
                advice->computes[n] || (made->type == TYPE_FLOAT64 && !made->identity);
            advice->work += (double)tensor_count(made);
        }
        lanes_retire(lanes, n);
    }
    return STATUS_OK;
}

static Status prepare_set(karat_advice *advice, InputSet *set)
{
    const Graph *graph = advice->graph;
    bool *wanted;
    TRY_ALLOCATE(wanted, pool_allocate(&advice->pool, (size_t)graph->value_count, sizeof(bool)));
    TRY(stage_create(&set->stage, &set->subject));
    for (int i = 0; i < graph->output_count; i++)
        wanted[graph->outputs[i]] = set->stage.marks[graph->outputs[i]].wanted = true;
    stage_rewind(&set->stage);
    Lanes lanes;
    Status status = lanes_create(&lanes, 1, &set->subject, wanted);
    if (status == STATUS_OK)
        status = inspect_nodes(advice, &lanes);
    lanes_release(&lanes);
    return status;
}

Status expect_outputs(karat_advice *advice, const Manner *manner)
{
    for (size_t i = 0; i < advice->set_count; i++)
        TRY(replay_outputs(&advice->sets[i]->stage, manner, advice->sets[i]->expected));
    return STATUS_OK;
}

static double error_between(const karat_advice *advice, const Tensor *result,
                            const Tensor *expected)
{
    Distance distance = distance_between(result, expected);
    if (distance.spoiled || (advice->rtol == 0 && advice->atol == 0))
        return distance.spoiled ? INFINITY : distance.relative;
    double worst = 0;
    for (int64_t i = 0, count = tensor_count(result); i < count; i++)
        worst = fmax(worst, ratio(fabs(reals(result)[i] - reals(expected)[i]),
                                  advice->atol + advice->rtol * fabs(reals(expected)[i])));
    return worst;
}

static Status add_error(const karat_advice *advice, const Tensor *result, const Tensor *expected,
                        double *error)
{
    if (!type_in(expected->type, TYPES_TENSOR))
        return STATUS_OK;
    if (!type_in(result->type, TYPES_TENSOR) || !shape_equal(&result->shape, &expected->shape)) {
        *error = INFINITY;
        return STATUS_OK;
    }
    Tensor a, b;
    TRY(widen(result, &a));
    Status status = widen(expected, &b);
    if (status == STATUS_OK) {
        *error = fmax(*error, error_between(advice, &a, &b));
        tensor_release(&b);
    }
    tensor_release(&a);
    return status;
}

/* Rounding may change a count or an index so that a later node fails: that error is infinite. */
Status emulate(karat_advice *advice, const Manner *manner, double *error)
{
    int count = advice->graph->output_count;
    advice->budget = (int)max_int(advice->budget, advice->runs + 1);
    tell_progress(&advice->progress, "emulating", advice->runs++, advice->budget);
    Tensor *results;
    TRY_ALLOCATE(results, memory_allocate_zeroed((size_t)count, sizeof *results));
    Status status = STATUS_OK;
    *error = 0;
    for (size_t s = 0; s < advice->set_count && status == STATUS_OK; s++) {
        status = replay_outputs(&advice->sets[s]->stage, manner, results);
        status = is_refusal(status) ? STATUS_OK : status;
        for (int i = 0; i < count; i++) {
            if (status == STATUS_OK)
                status = add_error(advice, &results[i], &advice->sets[s]->expected[i], error);
            tensor_release(&results[i]);
        }
    }
    memory_free(results);
    return status;
}

/* ---- The report */

Status add_layer(karat_advice *advice, int node, double cost)
{
    const Node *own = &advice->graph->nodes[node];
    karat_layer *layer;
    TRY_ALLOCATE(layer, pool_allocate(&advice->pool, 1, sizeof *layer));
    *layer = (karat_layer){own->name, own->op_type, cost};
    if (!*own->name) /* as TensorRT's parser calls it */
        TRY_ALLOCATE(layer->node,
                     pool_format(&advice->pool, "node_of_%s", node_label(advice->graph, own)));
    advice->layers[advice->report.layer_count++] = layer;
    return STATUS_OK;
}

/* In single quotes, for a shell. */
static void add_layer_types(const karat_advice *advice, const char *flag, Text *text)
{
    text_add(text, " %s='", flag);
    for (size_t i = 0; i < advice->report.layer_count; i++) {
        text_add(text, "%s", i ? "," : "");
        for (const char *c = advice->layers[i]->node; *c; c++)
            text_add(text, *c == '\'' ? "'\\%c'" : "%c", *c);
        text_add(text, ":fp32");
    }
    text_add(text, "'");
}

static Status write_flags(karat_advice *advice)
{
    advice->report.trtexec = "";
    if (advice->arithmetic == AS_INT8 || advice->report.layer_count == 0)
        return STATUS_OK;
    Text text = {.pool = &advice->pool};
    text_add(&text, "--%s --precisionConstraints=obey",
             advice->arithmetic == AS_F16 ? "fp16" : "bf16");
    add_layer_types(advice, "--layerPrecisions", &text);
    add_layer_types(advice, "--layerOutputTypes", &text);
    return text_finish(&text, &advice->report.trtexec);
}

static void add_amount(const karat_advice *advice, double error, Text *text)
{
    if (isinf(error))
        text_add(text, "an overflow");
    else if (advice->rtol > 0 || advice->atol > 0)
        text_add(text, "%.3g times the tolerance", error);
    else
        text_add(text, "%s", percent(error).text);
}

static void write_headline(const karat_advice *advice, Text *text)
{
    const karat_advice_report *report = &advice->report;
    const char *name = arithmetics[advice->arithmetic].name;
    if (advice->arithmetic == AS_INT8) {
        text_add(text, "Quantising costs the outputs ");
        add_amount(advice, report->error_before, text);
        text_add(text, ", and \"%s\" (%s) costs most", shorten(advice->layers[0]->node).text,
                 advice->layers[0]->op);
    } else if (report->layer_count == 0) {
        text_add(text, "Keep no layer in float32: in %s the outputs are off by ", name);
        add_amount(advice, report->error_before, text);
    } else {
        text_add(text, "Keep %zu layer%s in float32: that takes the outputs in %s from ",
                 report->layer_count, plural(report->layer_count), name);
        add_amount(advice, report->error_before, text);
        text_add(text, " to ");
        add_amount(advice, report->error_after, text);
    }
    if (advice->arithmetic != AS_INT8 && advice->rtol == 0 && advice->atol == 0)
        text_add(text, ", %s the tolerance of %s", report->reached ? "within" : "still over",
                 percent(report->tolerance).text);
    text_line(text, ".");
}

static Status write_text(karat_advice *advice)
{
    karat_advice_report *report = &advice->report;
    Text text = {.pool = &advice->pool};
    write_headline(advice, &text);
    for (size_t i = 0; i < report->layer_count && i < SHOWN_LAYERS; i++) {
        text_add(&text, "  \"%s\" (%s)", advice->layers[i]->node, advice->layers[i]->op);
        if (!isnan(advice->layers[i]->cost)) {
            text_add(&text, ", which alone causes ");
            add_amount(advice, advice->layers[i]->cost, &text);
        }
        text_line(&text, "%s", "");
    }
    if (report->layer_count > SHOWN_LAYERS)
        text_line(&text, "  and %zu more", report->layer_count - SHOWN_LAYERS);
    if (*report->trtexec)
        text_line(&text, "trtexec %s", report->trtexec);
    return text_finish(&text, &report->text);
}

static Status run(karat_advice *advice)
{
    size_t nodes = (size_t)advice->graph->node_count;
    if (advice->set_count == 0)
        return fail(STATUS_BAD_INPUT, "no set of inputs has been added");
    TRY(model_check_files(advice->session->model));
    TRY_ALLOCATE(advice->computes, pool_allocate(&advice->pool, nodes, sizeof(bool)));
    TRY_ALLOCATE(advice->overflows, pool_allocate(&advice->pool, nodes, sizeof(bool)));
    TRY_ALLOCATE(advice->layers, pool_allocate(&advice->pool, nodes, sizeof(karat_layer *)));
    for (size_t i = 0; i < advice->set_count; i++)
        TRY(prepare_set(advice, advice->sets[i]));
    TRY(advice->arithmetic == AS_INT8 ? rank_quantized_layers(advice) : choose_kept_layers(advice));
    advice->report.tolerance = advice->tolerance;
    advice->report.reached = advice->report.error_after <= advice->tolerance;
    advice->report.layers = advice->layers;
    TRY(write_flags(advice));
    return write_text(advice);
}

karat_status karat_advice_run(karat_advice *advice, const karat_advice_report **report)
{
    *report = NULL;
    API_TRY(expect_not_started(advice));
    advice->started = true;
    Loan loan = borrow_session(advice->session);
    Status status = run(advice);
    return_session(advice->session, loan);
    if (status == STATUS_OK)
        *report = &advice->report;
    return (karat_status)status;
}

/* What a lower precision costs, layer by layer. The model runs in three lanes: in float64, in the
 * lower precision, and with each node alone in it, on inputs from the first lane. */
#include <math.h>
#include <stdlib.h>

#include "api/diff/lanes.h"
#include "api/diff/overflow.h"
#include "api/diff/score.h"
#include "api/model_files.h"
#include "api/text.h"

enum { WIDE, NARROW, ALONE, LANE_COUNT };
enum { SHOWN_LAYERS = 5 };

typedef struct {
    karat_precision_report report; /* first, so that its address is that of the whole */
    Pool pool;
    const karat_loss **losses;
    Lines outputs;
} Study;

static Status distance_in_lane(const Lanes *lanes, int lane, int value, Distance *distance)
{
    const Tensor *wide = lane_value(lanes, WIDE, value), *other = lane_value(lanes, lane, value);
    *distance = (Distance){.relative = NAN};
    if (other->type == TYPE_UNDEFINED || !shape_equal(&wide->shape, &other->shape))
        return STATUS_OK;
    Tensor widened;
    TRY(tensor_convert(other, TYPE_FLOAT64, &widened));
    *distance = distance_between(&widened, wide);
    tensor_release(&widened);
    if (distance->spoiled)
        distance->relative = INFINITY;
    return STATUS_OK;
}

static Status record(Study *study, const Lanes *lanes, const Node *node, int value, Overflow hidden)
{
    const Tensor *wide = lane_value(lanes, WIDE, value);
    if (wide->type != TYPE_FLOAT64 || wide->identity)
        return STATUS_OK;
    Distance local, accumulated;
    TRY(distance_in_lane(lanes, ALONE, value, &local));
    TRY(distance_in_lane(lanes, NARROW, value, &accumulated));

    karat_precision_report *report = &study->report;
    karat_loss *loss;
    TRY_ALLOCATE(loss, pool_allocate(&study->pool, 1, sizeof *loss));
    *loss = (karat_loss){.name = lanes->graph->values[value].name,
                         .node = node_label(lanes->graph, node),
                         .op = node->op_type,
                         .largest = fmax(local.largest, accumulated.largest),
                         .local_error = local.relative,
                         .accumulated_error = accumulated.relative,
                         .overflow = local.spoiled ? "the result" : ""};
    if (hidden.place) {
        loss->overflow = hidden.place;
        loss->largest = hidden.size;
        loss->local_error = loss->accumulated_error = INFINITY;
    }
    study->losses[report->loss_count++] = loss;
    if ((accumulated.spoiled || hidden.place) && !report->first_overflow)
        report->first_overflow = loss;
    if (!is_graph_output(lanes->graph, value))
        return STATUS_OK;
    if (accumulated.spoiled)
        return lines_add(&study->outputs, &study->pool, "output \"%s\" has %lld Inf or NaN",
                         loss->name, (long long)accumulated.spoiled);
    return lines_add(&study->outputs, &study->pool,
                     "output \"%s\" against float64: max error %.3g, RMS %.2g%%", loss->name,
                     accumulated.max, 100 * accumulated.relative);
}

/* Rounding may change a count or an index so that a later node fails; the lane then has a gap. */
static Status run_narrow(Lanes *lanes, int from, int to, const Node *node, Precision precision)
{
    lanes_load(lanes, from, node);
    Status status = lanes_can_run(lanes, node) ? lanes_run(lanes, to, node, precision) : STATUS_OK;
    return is_refusal(status) ? STATUS_OK : status;
}

static Status walk(Study *study, Lanes *lanes, Precision precision)
{
    const Graph *graph = lanes->graph;
    for (int n = 0; n < graph->node_count; n++) {
        const Node *node = &graph->nodes[n];
        if (!lanes->needed[n])
            continue;
        lanes_load(lanes, WIDE, node);
        TRY(lanes_run(lanes, WIDE, node, PRECISION_F64));
        Overflow hidden =
            precision == PRECISION_F16 ? find_hidden_overflow(node, lanes->inputs) : (Overflow){0};
        TRY(run_narrow(lanes, NARROW, NARROW, node, precision));
        TRY(run_narrow(lanes, WIDE, ALONE, node, precision));
        for (int i = 0; i < node->output_count; i++)
            if (lanes_make(lanes, node->outputs[i]))
                TRY(record(study, lanes, node, node->outputs[i], hidden));
        lanes_retire(lanes, n);
    }
    return STATUS_OK;
}

typedef struct {
    const karat_loss *loss;
    size_t depth;
} Ranked;

static int greatest_first(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;
    double x = fmax(a->loss->local_error, -1), y = fmax(b->loss->local_error, -1); /* NaN last */
    return x != y ? (x < y) - (x > y) : (a->depth > b->depth) - (a->depth < b->depth);
}

static Status rank(Study *study)
{
    size_t count = study->report.loss_count;
    Ranked *ranked;
    TRY_ALLOCATE(ranked, pool_allocate(&study->pool, count, sizeof *ranked));
    for (size_t i = 0; i < count; i++)
        ranked[i] = (Ranked){study->losses[i], i};
    qsort(ranked, count, sizeof *ranked, greatest_first);
    for (size_t i = 0; i < count; i++)
        study->losses[i] = ranked[i].loss;
    study->report.losses = study->losses;
    return STATUS_OK;
}

static Status write_text(Study *study, Precision precision)
{
    karat_precision_report *report = &study->report;
    const char *name = precision_name(precision);
    const karat_loss *first = report->first_overflow;
    Text text = {.pool = &study->pool};
    if (first)
        text_line(&text,
                  "%s: the first overflow is in \"%s\", from node \"%s\" (%s); %s reaches %.4g",
                  name, first->name, first->node, first->op,
                  *first->overflow ? first->overflow : "it", first->largest);
    else
        text_line(&text, "%s: no tensor overflows", name);
    for (size_t i = 0; i < study->outputs.count; i++)
        text_line(&text, "%s", study->outputs.items[i]);

    for (size_t i = 0;
         i < report->loss_count && i < SHOWN_LAYERS && report->losses[i]->local_error > 0; i++) {
        const karat_loss *loss = report->losses[i];
        if (i == 0)
            text_line(&text, "layers that lose most in %s, each on its own:", name);
        if (isinf(loss->local_error))
            text_add(&text, "  overflow");
        else
            text_add(&text, "  %7.2g%%", 100 * loss->local_error);
        text_line(&text, "  \"%s\" (%s) -> \"%s\", values up to %.4g", loss->node, loss->op,
                  loss->name, loss->largest);
    }
    return text_finish(&text, &report->text);
}

static Status conduct(Study *study, const Subject *subject, Precision precision)
{
    const Graph *graph = subject->graph;
    bool *wanted;
    TRY_ALLOCATE(wanted, pool_allocate(&study->pool, (size_t)graph->value_count, sizeof(bool)));
    TRY_ALLOCATE(study->losses,
                 pool_allocate(&study->pool, (size_t)graph->value_count, sizeof(karat_loss *)));
    for (int i = 0; i < graph->output_count; i++)
        wanted[graph->outputs[i]] = true;

    Lanes lanes;
    Status status = lanes_create(&lanes, LANE_COUNT, subject, wanted);
    if (status == STATUS_OK)
        status = walk(study, &lanes, precision);
    lanes_release(&lanes);
    TRY(status);
    TRY(rank(study));
    return write_text(study, precision);
}

karat_status karat_precision_check(karat_session *session, karat_precision precision,
                                   karat_precision_report **report)
{
    *report = NULL;
    if (precision <= KARAT_PRECISION_MODEL || precision > KARAT_PRECISION_BF16)
        return api_fail(KARAT_BAD_INPUT, "the precision to check must be a type, such as f16");
    Study *study = memory_allocate_zeroed(1, sizeof *study);
    if (!study)
        return KARAT_OUT_OF_MEMORY;

    Loan loan = borrow_session(session);
    Subject subject;
    Status status = subject_create(&subject, session);
    if (status == STATUS_OK)
        status = model_check_files(session->model);
    if (status == STATUS_OK)
        status = conduct(study, &subject, (Precision)precision);
    subject_release(&subject);
    return_session(session, loan);
    if (status == STATUS_OK)
        *report = &study->report;
    else
        karat_precision_report_free(&study->report);
    return (karat_status)status;
}

void karat_precision_report_free(karat_precision_report *report)
{
    if (!report)
        return;
    Study *study = (Study *)report;
    pool_free(&study->pool);
    memory_free(study);
}

/* Finds a short list of layers to keep in float32.
 *
 * The error of a layer says little of what it does to the outputs, so each *run* of neighbouring
 * layers is measured by emulating the model with it alone in the half type. Squares of such errors
 * about add up, which tells the runs that must be kept. Those are halved and measured again, down
 * to single layers as far as the budget allows. The list is then checked, and trimmed. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/diff/advice.h"

/* The emulations of a search: as many as make this many elements, within these bounds. */
#define AFFORDABLE_WORK 3e9
enum { FEWEST_RUNS = 40, MOST_RUNS = 400 };

typedef struct {
    int begin, end; /* in Search.nodes */
    double cost;
    bool kept;
} Run;

typedef struct {
    karat_advice *advice;
    int *nodes, node_count; /* those that compute, but for any that must be kept */
    Run *runs;
    int run_count;
    bool *spared;
    double caution; /* the share of the squared tolerance that a prediction may use up */
} Search;

static Status try_spared(Search *search, double *error)
{
    Manner manner = {MANNER_ROUNDED, search->advice->arithmetic, .spared = search->spared};
    return emulate(search->advice, &manner, error);
}

static Status measure_alone(Search *search, Run *run)
{
    memset(search->spared, true, (size_t)search->advice->graph->node_count);
    for (int i = run->begin; i < run->end; i++)
        search->spared[search->nodes[i]] = false;
    return try_spared(search, &run->cost);
}

static void spare_kept(Search *search)
{
    memcpy(search->spared, search->advice->overflows, (size_t)search->advice->graph->node_count);
    for (const Run *run = search->runs; run < search->runs + search->run_count; run++)
        for (int i = run->begin; run->kept && i < run->end; i++)
            search->spared[search->nodes[i]] = true;
}

static Status try_kept(Search *search, double *error)
{
    spare_kept(search);
    return try_spared(search, error);
}

static int dearest_first(const void *left, const void *right)
{
    const Run *a = left, *b = right;
    double x = a->cost * a->cost / (a->end - a->begin), y = b->cost * b->cost / (b->end - b->begin);
    return x != y ? (x < y) - (x > y) : a->begin - b->begin;
}

/* Sorts the runs by their cost for each layer, and counts those that it should take to keep. */
static int predict(Search *search)
{
    qsort(search->runs, (size_t)search->run_count, sizeof(Run), dearest_first);
    double allowed = search->caution * pow(search->advice->tolerance, 2), left = 0;
    int count = search->run_count;
    while (count > 1 && (left += pow(search->runs[count - 1].cost, 2)) <= allowed)
        count--;
    return count;
}

static Status halve_runs(Search *search, int budget)
{
    while (search->advice->runs < budget) {
        Run *longest = search->runs;
        for (Run *run = search->runs, *end = run + predict(search); run < end; run++)
            longest = run->end - run->begin > longest->end - longest->begin ? run : longest;
        if (longest->end - longest->begin < 2)
            break;
        Run *second = &search->runs[search->run_count++];
        *second = (Run){(longest->begin + longest->end) / 2, longest->end, 0, false};
        longest->end = second->begin;
        TRY(measure_alone(search, longest));
        TRY(measure_alone(search, second));
    }
    return STATUS_OK;
}

static void keep_first(Search *search, int count)
{
    for (int i = 0; i < search->run_count; i++)
        search->runs[i].kept = i < count;
}

/* Errors add up only roughly, so a prediction that falls short is made again with more caution. */
static Status refine(Search *search, int budget)
{
    for (int count = 0; search->advice->runs < budget && count < search->run_count;) {
        double error;
        TRY(halve_runs(search, budget));
        keep_first(search, count = predict(search));
        TRY(try_kept(search, &error));
        if (error <= search->advice->tolerance)
            break;
        search->caution *= 0.6;
    }
    return STATUS_OK;
}

/* The fewest of the dearest runs that are enough, or all of them. */
static Status check_prediction(Search *search, double *error)
{
    int too_few = 0, enough = search->run_count, count = predict(search);
    *error = NAN;
    for (; enough - too_few > 1; count = (too_few + enough) / 2) {
        double found;
        count = (int)min_int(count, enough - 1);
        keep_first(search, count);
        TRY(try_kept(search, &found));
        *(found <= search->advice->tolerance ? &enough : &too_few) = count;
        *error = found <= search->advice->tolerance ? found : *error;
    }
    keep_first(search, enough);
    return isnan(*error) ? try_kept(search, error) : STATUS_OK;
}

static Status trim(Search *search, double *error)
{
    karat_advice *advice = search->advice;
    for (int i = search->run_count - 1; i >= 0 && advice->runs < advice->budget; i--) {
        if (!search->runs[i].kept)
            continue;
        double found;
        search->runs[i].kept = false;
        TRY(try_kept(search, &found));
        search->runs[i].kept = !(found <= fmax(advice->tolerance, *error));
        *error = search->runs[i].kept ? *error : found;
    }
    return STATUS_OK;
}

static Status list_layers(Search *search)
{
    karat_advice *advice = search->advice;
    spare_kept(search);
    for (int n = 0; n < advice->graph->node_count; n++) {
        double cost = advice->overflows[n] ? INFINITY : NAN;
        for (const Run *run = search->runs; run < search->runs + search->run_count; run++)
            cost = run->end - run->begin == 1 && search->nodes[run->begin] == n ? run->cost : cost;
        if (search->spared[n])
            TRY(add_layer(advice, n, cost));
    }
    return STATUS_OK;
}

Status choose_kept_layers(karat_advice *advice)
{
    size_t count = (size_t)advice->graph->node_count;
    karat_advice_report *report = &advice->report;
    Search search = {advice, .run_count = 1, .caution = 1};
    TRY_ALLOCATE(search.nodes, pool_allocate(&advice->pool, count, sizeof(int)));
    TRY_ALLOCATE(search.runs, pool_allocate(&advice->pool, count + 1, sizeof(Run)));
    TRY_ALLOCATE(search.spared, pool_allocate(&advice->pool, count, sizeof(bool)));
    bool overflows = false;
    for (int n = 0; n < (int)count; n++) {
        overflows = overflows || advice->overflows[n];
        if (advice->computes[n] && !advice->overflows[n])
            search.nodes[search.node_count++] = n;
    }
    advice->budget = (int)fmin(fmax(AFFORDABLE_WORK / (advice->work + 1), FEWEST_RUNS), MOST_RUNS);
    TRY(expect_outputs(advice, &(Manner){.kind = MANNER_EXACT}));
    TRY(try_kept(&search, &report->error_after));
    report->error_before = overflows ? INFINITY : report->error_after;
    search.runs[0] = (Run){0, search.node_count, report->error_after, false};
    if (report->error_after > advice->tolerance && search.node_count > 0) {
        TRY(refine(&search, advice->budget * 3 / 4));
        TRY(check_prediction(&search, &report->error_after));
        TRY(trim(&search, &report->error_after));
    }
    return list_layers(&search);
}

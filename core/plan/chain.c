/* Joins neighbouring steps into one that goes down the image a band of rows at a time, so that what
 * passes between them never leaves the cache of the thread that made it.
 *
 * The last link asks the one before for the rows that it reads, and so on. Each thread keeps the
 * rows that it has made, and makes again only those at the top of its own part of the image. */
#include <stdio.h>
#include <string.h>

#include "core/cache_budgets.h"
#include "core/plan/internal.h"
#include "core/system/threads.h"

enum { MOST_LINKS = 6, LONGEST_NAME = 160 };

/* The work of all the threads, over that of one: about what keeping a tensor in the cache saves. */
static const double MOST_REPEATED = 1.2;

bool chains_small_steps;

typedef struct {
    const Banding *banding;
    void *parameters;
    size_t offset; /* of its rows in a thread's scratch */
} Link;

typedef struct {
    int64_t begin, end;
} Rows;

typedef struct {
    Link links[MOST_LINKS];
    int count, threads;
    int64_t bands, band_cost; /* in one image; in cycles */
    char *scratch;            /* each thread's begins with the Rows that it holds of each link */
    size_t thread_bytes;
} Chain;

/* ---- Running */

static Rows rows_read(const Banding *banding, Rows made)
{
    return (Rows){max_int(made.begin * banding->stride + banding->offset, 0),
                  min_int((made.end - 1) * banding->stride + banding->offset + banding->span,
                          banding->input_rows)};
}

/* Leaves these rows of a link's output in the scratch, and returns where row 0 would be. */
static char *make_rows(const Chain *chain, int index, int64_t image, Rows rows, int thread)
{
    const Link *link = &chain->links[index];
    const Banding *banding = link->banding;
    int64_t top = image * banding->output_rows, row_bytes = (int64_t)banding->output_row_bytes;
    Band band = {.first = top + rows.begin};

    if (index < chain->count - 1) {
        char *scratch = chain->scratch + (size_t)thread * chain->thread_bytes;
        char *buffer = scratch + link->offset;
        Rows *held = (Rows *)scratch + index;
        int64_t kept = held->begin <= band.first ? max_int(held->end - band.first, 0) : 0;
        if (kept > 0)
            memmove(buffer, buffer + (band.first - held->begin) * row_bytes,
                    (size_t)(kept * row_bytes));
        *held = (Rows){band.first, max_int(band.first + kept, top + rows.end)};
        band.output = buffer - band.first * row_bytes;
        band.first += kept;
        rows.begin += kept;
    }
    band.count = rows.end - rows.begin;
    if (band.count > 0) {
        if (index > 0)
            band.input = make_rows(chain, index - 1, image, rows_read(banding, rows), thread);
        banding->run(link->parameters, &band, thread);
    }
    return band.output;
}

static void run_bands(void *context, int64_t begin, int64_t end, int thread)
{
    const Chain *chain = context;
    int64_t rows = chain->links[chain->count - 1].banding->output_rows;
    for (int64_t task = begin; task < end; task++) {
        int64_t band = task % chain->bands;
        make_rows(chain, chain->count - 1, task / chain->bands,
                  (Rows){band * rows / chain->bands, (band + 1) * rows / chain->bands}, thread);
    }
}

static Status run_chain(void *parameters, int threads)
{
    const Chain *chain = parameters;
    for (const Link *link = chain->links; link < chain->links + chain->count; link++)
        if (link->banding->start)
            link->banding->start(link->parameters);
    for (int thread = 0; thread < threads; thread++)
        memset(chain->scratch + (size_t)thread * chain->thread_bytes, 0, MOST_LINKS * sizeof(Rows));
    parallel_for(threads, chain->links[0].banding->images * chain->bands, chain->band_cost,
                 run_bands, parameters);
    return STATUS_OK;
}

/* ---- Choosing the links and the size of a band */

void plan_offer_bands(Plan *plan, const Banding *banding)
{
    plan->steps[plan->step_count - 1].banding = plan_copy(plan, banding, 1, sizeof *banding);
    if (!plan->steps[plan->step_count - 1].banding)
        plan->deferred_failure = STATUS_NO_MEMORY;
}

/* Places the buffers for bands of this height, and returns the cycles of one that starts afresh. */
static double lay_out(Chain *chain, int64_t band_rows)
{
    double cycles = 0;
    chain->thread_bytes = align_to_line(MOST_LINKS * sizeof(Rows));
    for (int64_t i = chain->count - 1, rows = band_rows; i >= 0; i--) {
        const Banding *banding = chain->links[i].banding;
        chain->links[i].offset = chain->thread_bytes;
        if (i < chain->count - 1)
            chain->thread_bytes += align_to_line((size_t)rows * banding->output_row_bytes);
        cycles += (double)rows * (double)banding->row_cost;
        rows = min_int((rows - 1) * banding->stride + banding->span, banding->input_rows);
    }
    return cycles;
}

/* Whether the buffers fit in the cache, and the threads would repeat little of each other's work.
 */
static bool size_bands(Chain *chain)
{
    const Banding *last = chain->links[chain->count - 1].banding;
    int64_t parts = divide_up(chain->threads, last->images);
    int64_t share = divide_up(last->output_rows, parts), rows = 1;
    double whole = lay_out(chain, last->output_rows);
    if ((double)parts * lay_out(chain, share) > (chains_small_steps ? 2 : MOST_REPEATED) * whole)
        return false;

    /* A thread that finishes early can take over only whole bands. */
    const int64_t bands_per_thread = chain->threads > 1 ? 4 : 1;
    for (int64_t most = share / bands_per_thread; rows < most; rows++) {
        lay_out(chain, rows + 1);
        if ((int64_t)chain->thread_bytes > cache_budgets()->band / (chains_small_steps ? 32 : 1))
            break;
    }
    lay_out(chain, rows);
    chain->bands = min_int(parts * divide_up(share, rows), last->output_rows);
    chain->band_cost = (int64_t)(whole / (double)chain->bands);
    return (int64_t)chain->thread_bytes <= cache_budgets()->widest_band;
}

typedef struct {
    int count;
    const void *pointer; /* of the last */
    int64_t offset;
} Uses;

/* The region that goes from one step to the next and nowhere else, if that is worth avoiding. Two
 * steps that both compute much hide their traffic by prefetching. */
static Region *passed_region(const Plan *plan, const Uses *uses, const Step *from, int region)
{
    const Banding *a = from->banding, *b = from[1].banding;
    if (region < 0 || !b || !(a->light || b->light))
        return NULL;
    Region *passed = &plan->regions[region];
    bool is_private = passed->kind == REGION_ARENA && uses[region].count == 2 &&
                      uses[region].pointer == b->input && uses[region].offset == 0;
    bool same_rows = a->images == b->images && a->output_rows == b->input_rows &&
                     a->output_row_bytes == b->input_row_bytes &&
                     passed->bytes == (size_t)(a->images * a->output_rows) * a->output_row_bytes;
    bool pays = (chains_small_steps || (int64_t)passed->bytes >= cache_budgets()->least_banded) &&
                passed->bytes >= 2 * (a->weight_bytes + b->weight_bytes);
    return is_private && same_rows && pays ? passed : NULL;
}

/* ---- Replacing the steps */

typedef struct {
    int written; /* the region that the step writes from its start, if it has bands; or -1 */
    int number;  /* once the chains have replaced their links */
} StepNotes;

static Status replace_steps(Plan *plan, const Chain *chain, int first)
{
    Chain *kept;
    char *name;
    TRY_ALLOCATE(kept, plan_copy(plan, chain, 1, sizeof *chain));
    TRY_ALLOCATE(name, plan_allocate(plan, LONGEST_NAME, 1));
    Step *steps = plan->steps + first,
         joined = {run_chain, kept, .kernel = name, .flushes_subnormals = true};
    double most_flops = -1;
    for (int i = 0; i < chain->count; i++) {
        size_t used = strlen(name);
        snprintf(name + used, LONGEST_NAME - used, "%s%s", i ? " + " : "", steps[i].kernel);
        joined.flops += steps[i].flops;
        if (steps[i].flops > most_flops) {
            most_flops = steps[i].flops;
            joined.node = steps[i].node;
        }
        steps[i].run = NULL;
    }
    steps[0] = joined;

    plan_scratch(plan, &kept->scratch, (size_t)chain->threads * chain->thread_bytes);
    TRY(plan->deferred_failure);
    Region *scratch = &plan->regions[plan->region_count - 1];
    scratch->first_step = scratch->last_step = first;
    return STATUS_OK;
}

/* The longest chain that starts at a step. */
static Chain grow_chain(Plan *plan, const Uses *uses, const StepNotes *notes, int first)
{
    const Step *steps = plan->steps;
    Chain chain = {
        {{steps[first].banding, steps[first].parameters, 0}}, 1, .threads = plan->threads};
    for (int s = first; s + 1 < plan->step_count && chain.count < MOST_LINKS; s++) {
        Region *passed = passed_region(plan, uses, &steps[s], notes[s].written);
        Chain longer = chain;
        longer.links[longer.count++] = (Link){steps[s + 1].banding, steps[s + 1].parameters, 0};
        if (!passed || !size_bands(&longer))
            break;
        passed->bytes = 0;
        chain = longer;
    }
    return chain;
}

static void note_uses(const Plan *plan, Uses *uses, StepNotes *notes)
{
    for (int s = 0; s < plan->step_count; s++)
        notes[s] = (StepNotes){-1, s};
    for (int i = 0; i < plan->relocation_count; i++) {
        const Relocation *r = &plan->relocations[i];
        int step = plan->regions[r->region].first_step;
        const Banding *banding = plan->steps[step].banding;
        if (banding && banding->output == r->pointer && r->offset == 0)
            notes[step].written = r->region;
        uses[r->region] = (Uses){uses[r->region].count + 1, r->pointer, r->offset};
    }
}

Status plan_chain_steps(Plan *plan)
{
    Uses *uses;
    StepNotes *notes;
    TRY_ALLOCATE(uses, plan_allocate_briefly(plan, (size_t)plan->region_count, sizeof *uses));
    TRY_ALLOCATE(notes, plan_allocate_briefly(plan, (size_t)plan->step_count, sizeof *notes));
    note_uses(plan, uses, notes);
    for (int s = 0, length; s < plan->step_count; s += length) {
        Chain chain = grow_chain(plan, uses, notes, s);
        length = chain.count;
        if (length > 1)
            TRY(replace_steps(plan, &chain, s));
    }

    /* Whatever a link binds now lives for the whole of its chain. */
    int count = 0;
    for (int s = 0; s < plan->step_count; s++) {
        if (plan->steps[s].run)
            plan->steps[count++] = plan->steps[s];
        notes[s].number = count - 1;
    }
    plan->step_count = count;
    for (int i = 0; i < plan->region_count; i++) {
        Region *region = &plan->regions[i];
        if (region->first_step != NO_STEP) {
            region->first_step = notes[region->first_step].number;
            region->last_step = notes[region->last_step].number;
        }
    }
    return STATUS_OK;
}

/* Places the regions in one arena. It plays the steps through: a region takes the tightest hole at
 * its first step, and leaves one after its last. Where none fits, it may alias the memory of a
 * result that is not yet written; only then does the arena grow. */
#include "core/plan/internal.h"

/* A bound keeps the cost linear; a hole that finds no slot is just not reused. */
enum { MOST_HOLES = 128, MOST_ALIASED_RESULTS = 4 };

typedef struct {
    size_t begin, end;
} Span;

typedef struct {
    Span holes[MOST_HOLES];
    int count;
    size_t size;
    int alias; /* the result whose memory this is, or NO_ALIAS */
} Arena;

static Span *tightest_hole(Arena *arena, size_t bytes)
{
    Span *best = NULL;
    for (Span *hole = arena->holes; hole < arena->holes + arena->count; hole++) {
        size_t room = hole->end - hole->begin;
        if (room >= bytes && (!best || room < best->end - best->begin))
            best = hole;
    }
    return best;
}

static size_t take(Arena *arena, size_t bytes)
{
    Span *best = tightest_hole(arena, bytes);
    for (Span *hole = arena->holes; !best && hole < arena->holes + arena->count; hole++)
        if (hole->end == arena->size) {
            best = hole;
            best->end = arena->size = best->begin + bytes;
        }
    if (!best) {
        arena->size += bytes;
        return arena->size - bytes;
    }
    size_t offset = best->begin;
    best->begin += bytes;
    if (best->begin == best->end)
        *best = arena->holes[--arena->count];
    return offset;
}

static void give_back(Arena *arena, Span span)
{
    for (int i = arena->count - 1; i >= 0; i--) {
        Span hole = arena->holes[i];
        if (hole.end != span.begin && hole.begin != span.end)
            continue;
        span = hole.end == span.begin ? (Span){hole.begin, span.end} : (Span){span.begin, hole.end};
        arena->holes[i] = arena->holes[--arena->count];
    }
    if (arena->count < MOST_HOLES)
        arena->holes[arena->count++] = span;
}

/* The regions that start at one step, or those that end there, in the order of their numbers. */
typedef struct Event {
    Region *region;
    struct Event *next;
} Event;

static Status add_event(Plan *plan, Event **list, Region *region)
{
    Event *event;
    TRY_ALLOCATE(event, plan_allocate_draft(plan, 1, sizeof *event));
    *event = (Event){region, *list};
    *list = event;
    return STATUS_OK;
}

/* The arena, and then the first results that are large enough to alias. Returns how many. */
static int open_arenas(const Plan *plan, Arena *arenas)
{
    int count = 1;
    arenas[0] = (Arena){.alias = NO_ALIAS};
    for (int i = 0; i < plan->region_count && count <= MOST_ALIASED_RESULTS; i++) {
        size_t lines = plan->regions[i].bytes / CACHE_LINE; /* one may go to aligning it */
        if (plan->regions[i].kind == REGION_RESULT && lines > 1)
            arenas[count++] = (Arena){{{0, (lines - 1) * CACHE_LINE}}, 1, .alias = i};
    }
    return count;
}

static Arena *arena_for(const Plan *plan, Arena *arenas, int count, const Region *region)
{
    for (Arena *arena = arenas; arena < arenas + count; arena++)
        if ((arena->alias == NO_ALIAS ||
             region->last_step < plan->regions[arena->alias].first_step) &&
            tightest_hole(arena, align_to_line(region->bytes)))
            return arena;
    return arenas;
}

/* Whether the region has taken over the place of one that ends where it starts. */
static bool inherits(const Plan *plan, Region *region)
{
    Region *old = &plan->regions[region->overwritten];
    if (region->writer != plan->steps[region->first_step].parameters || old->kind != REGION_ARENA ||
        old->last_step != region->first_step || old->alias != NO_ALIAS ||
        old->bytes != region->bytes || old == region)
        return false;
    region->arena_offset = old->arena_offset;
    old->bytes = 0;
    return true;
}

static void place(const Plan *plan, Arena *arenas, int count, Region *region)
{
    if (region->bytes == 0 || arenas->size > PTRDIFF_MAX / 2 || inherits(plan, region))
        return;
    Arena *arena = arena_for(plan, arenas, count, region);
    region->alias = arena->alias;
    region->arena_offset = take(arena, align_to_line(region->bytes));
}

static void vacate(Arena *arena, const Region *region)
{
    if (region->bytes == 0)
        return;
    while (arena->alias != region->alias)
        arena++;
    give_back(arena,
              (Span){region->arena_offset, region->arena_offset + align_to_line(region->bytes)});
}

Status plan_place_regions(Plan *plan)
{
    Event **starts, **ends;
    TRY_ALLOCATE(starts, plan_allocate_draft(plan, (size_t)plan->step_count, sizeof(Event *)));
    TRY_ALLOCATE(ends, plan_allocate_draft(plan, (size_t)plan->step_count, sizeof(Event *)));
    for (int i = plan->region_count - 1; i >= 0; i--) {
        Region *region = &plan->regions[i];
        if (region->kind != REGION_ARENA || region->first_step == NO_STEP)
            continue;
        TRY(add_event(plan, &starts[region->first_step], region));
        TRY(add_event(plan, &ends[region->last_step], region));
    }

    Arena arenas[1 + MOST_ALIASED_RESULTS];
    int count = open_arenas(plan, arenas);
    for (int step = 0; step < plan->step_count; step++) {
        for (const Event *event = starts[step]; event; event = event->next)
            place(plan, arenas, count, event->region);
        for (const Event *event = ends[step]; event; event = event->next)
            vacate(arenas, event->region);
    }
    plan->arena_bytes = arenas->size;
    return STATUS_OK;
}

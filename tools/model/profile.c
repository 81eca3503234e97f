#include "tools/model/profile.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"
#include "tools/cli/table.h"

/* More would cost memory, and hardly move a median. */
enum { MOST_SAMPLES = 201 };

typedef struct ProfiledStep {
    char *node, *op, *kernel;
    bool reference;
    int depth;
    double flops;
    Samples ms;
    bool sampled; /* in the last run */
} ProfiledStep;

/* One step, or all those of an operator on one kernel. */
typedef struct {
    const ProfiledStep *first;
    size_t steps;
    double ms, flops;
} Cost;

static int compare_numbers(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double quantile(Samples samples, double share)
{
    qsort(samples.items, samples.count, sizeof *samples.items, compare_numbers);
    double place = share * (double)(samples.count - 1);
    size_t below = (size_t)place, above = below + (place > (double)below);
    return samples.items[below] +
           (samples.items[above] - samples.items[below]) * (place - (double)below);
}

static char *copy_text(const char *text)
{
    return format_text("%s", text ? text : "");
}

/* The entry of an earlier turn of the loop that the step is in, or NULL. */
static ProfiledStep *earlier_turn(const Profile *profile, const karat_step_info *info)
{
    const size_t longest_body = 4096;
    for (size_t back = 1; info->depth > 0 && back <= profile->next && back <= longest_body;
         back++) {
        ProfiledStep *step = &profile->steps[profile->next - back];
        if (step->depth == info->depth && strcmp(step->node, info->node_name) == 0 &&
            strcmp(step->op, info->op_type) == 0 && strcmp(step->kernel, info->kernel) == 0)
            return step;
    }
    return NULL;
}

static void record_step(void *user, const karat_step_info *info)
{
    Profile *profile = user;
    ProfiledStep *step = earlier_turn(profile, info);
    if (step) {
        step->ms.items[step->ms.count - 1] += step->sampled ? info->seconds * 1e3 : 0;
        step->flops += step->ms.count == 1 ? info->flops : 0;
        return;
    }
    if (profile->next == profile->count)
        *APPEND(profile->steps, profile->count) = (ProfiledStep){
            .node = copy_text(info->node_name),
            .op = copy_text(info->op_type),
            .kernel = copy_text(info->kernel),
            .reference = info->reference,
            .depth = info->depth,
            .flops = info->flops,
        };
    step = &profile->steps[profile->next++];
    step->sampled = step->ms.count < MOST_SAMPLES;
    if (step->sampled)
        *APPEND(step->ms.items, step->ms.count) = info->seconds * 1e3;
}

void profile_next_run(Profile *profile, karat_session *session)
{
    profile->next = 0;
    karat_session_profile(session, record_step, profile);
}

void profile_release(Profile *profile)
{
    for (size_t i = 0; i < profile->count; i++) {
        free(profile->steps[i].node);
        free(profile->steps[i].op);
        free(profile->steps[i].kernel);
        free(profile->steps[i].ms.items);
    }
    free(profile->steps);
}

static Cost cost_of(const ProfiledStep *step)
{
    return (Cost){step, 1, quantile(step->ms, 0.5), step->flops};
}

static double gflops(Cost cost)
{
    return cost.ms > 0 ? cost.flops / cost.ms / 1e6 : 0;
}

static void add_cost(Cost *sum, Cost cost)
{
    sum->steps += cost.steps;
    sum->ms += cost.ms;
    sum->flops += cost.flops;
}

static double percent(Cost part, Cost total)
{
    return total.ms > 0 ? 100 * part.ms / total.ms : 0;
}

static void add_cost_cells(Table *table, Cost cost, Cost total)
{
    table_cell(table, "%.3f", cost.ms);
    table_cell(table, "%.1f", percent(cost, total));
    if (cost.flops > 0)
        table_cell(table, "%.1f", gflops(cost));
    else
        table_cell(table, "%s", "");
    table_cell(table, "%s", cost.first->op);
    table_cell(table, "%s%s", cost.first->kernel, cost.first->reference ? " *" : "");
}

static int slowest_first(const void *a, const void *b)
{
    return compare_numbers(&((const Cost *)b)->ms, &((const Cost *)a)->ms);
}

static void print_sums(const Profile *profile, Cost total)
{
    Cost *sums = allocate(profile->count, sizeof *sums);
    size_t count = 0;
    for (const ProfiledStep *step = profile->steps; step < profile->steps + profile->count;
         step++) {
        size_t i = 0;
        while (i < count && (strcmp(sums[i].first->op, step->op) != 0 ||
                             strcmp(sums[i].first->kernel, step->kernel) != 0))
            i++;
        if (i == count)
            sums[count++].first = step;
        add_cost(&sums[i], cost_of(step));
    }
    qsort(sums, count, sizeof *sums, slowest_first);

    Table table = {.columns = "rrrrll"};
    table_headings(&table, "steps|ms|%|GFLOP/s|operator|kernel");
    for (size_t i = 0; i < count; i++) {
        table_cell(&table, "%zu", sums[i].steps);
        add_cost_cells(&table, sums[i], total);
    }
    table_print(&table);
    free(sums);
}

void print_profile(const Profile *profile)
{
    if (profile->count == 0)
        return;
    Cost total = {0}, on_reference = {0};
    for (size_t i = 0; i < profile->count; i++) {
        add_cost(&total, cost_of(&profile->steps[i]));
        if (profile->steps[i].reference)
            add_cost(&on_reference, cost_of(&profile->steps[i]));
    }

    Table table = {.columns = "rrrrlll"};
    table_headings(&table, "step|ms|%|GFLOP/s|operator|kernel|node");
    for (size_t i = 0; i < profile->count; i++) {
        table_cell(&table, "%zu", i + 1);
        add_cost_cells(&table, cost_of(&profile->steps[i]), total);
        table_cell(&table, "%s", profile->steps[i].node);
    }
    table_print(&table);
    putchar('\n');
    print_sums(profile, total);
    printf("\n%zu step%s: %.3f ms, %.1f GFLOP/s\n", total.steps, plural(total.steps), total.ms,
           gflops(total));
    if (on_reference.steps > 0)
        printf("* on a reference kernel: %zu step%s, %.1f%% of the time\n", on_reference.steps,
               plural(on_reference.steps), percent(on_reference, total));
    putchar('\n');
}

json_t *profile_as_json(const Profile *profile)
{
    json_t *list = json_array();
    for (size_t i = 0; i < profile->count; i++) {
        const ProfiledStep *step = &profile->steps[i];
        Cost cost = cost_of(step);
        json_array_append_new(
            list, json_pack("{so so so sb sf so so}", "node", json_text(step->node), "op",
                            json_text(step->op), "kernel", json_text(step->kernel), "reference",
                            step->reference, "ms", cost.ms, "flops", json_finite(cost.flops),
                            "gflops_per_s", json_finite(gflops(cost))));
    }
    return list;
}

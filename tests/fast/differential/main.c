/* differential [--isa NAME] MODEL...
 *
 * Holds `fast` to `exact` on the graphs of tests/fast/random_graphs, on each instruction set that
 * the CPU has. It also checks that threads change no bit, that nothing is touched past its end or
 * read before it is written, and that a second run allocates nothing.
 *
 * One value that is quantised the other way spreads through all later layers. So the metadata of a
 * graph lists the values that are rounded, and `exact` computes each from the others of `fast`. */
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/system/machine.h"
#include "guards.h"
#include "values.h"

/* A float may be off by SHARE of its tensor's peak, which counts as at least 1 since that is the
 * size of the inputs; and by some times what rounding between the nodes does to `exact` itself.
 * A float16 result may also round the other way. So may a quantised value:
 * by one step, but only next to a tie, so few do. */
static const double SHARE = 3e-5, NOISE_FACTOR = 8, MOST_FLIPPED = 0.02;

static const char *const ISAS[] = {"portable", "avx2-novnni", "avx2", "avx512-novnni",
                                   "avx512",   "neon-nodot",  "neon", NULL};
static const int THREADS[] = {1, 2, 5};
enum { TEAMS = sizeof THREADS / sizeof *THREADS, GUARDED_TEAM = 1 };

static const char *current_path, *current_isa;

typedef struct {
    karat_model *model;
    karat_session *exact, *fast[TEAMS];
    Values inputs;
    Values outputs; /* from `fast` */
    Values exposed; /* the same, in a run that returns the rounded values too */
    Values rounded; /* those, whose tensors belong to `exposed` */
    Values expected, precise, other;
} Trial;

__attribute__((format(printf, 1, 2))) static bool complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%s (%s): ", current_path, current_isa);
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
    return false;
}

static bool refused(const char *who)
{
    return complain("%s: %s", who, karat_last_error());
}

static void take_names(Values *values, const Values *from)
{
    values_release(values);
    memcpy(values->names, from->names, from->count * sizeof(const char *));
    values->count = from->count;
}

static bool judge(const char *name, const karat_tensor *ours, const karat_tensor *expected,
                  const karat_tensor *precise, bool is_rounded)
{
    if (!same_form(ours, expected))
        return complain("%s has the wrong type or shape", name);
    Difference error = difference(ours, expected);
    int64_t count = karat_tensor_count(ours);
    double allowed = is_rounded && error.count <= 2 + MOST_FLIPPED * (double)count;
    if (karat_type_is_float(karat_tensor_type(ours))) {
        double noise = difference(precise, expected).largest;
        double last_place = karat_tensor_type(ours) == KARAT_FLOAT16 ? 0x1p-10 * error.peak : 0;
        allowed =
            last_place + SHARE * fmax(error.peak, 1) + (isfinite(noise) ? NOISE_FACTOR * noise : 0);
    }
    return error.largest <= allowed ||
           complain(
               "%s is off by %.3g at element %lld (%.3g allowed, peak %.3g, %lld of %lld differ)",
               name, error.largest, (long long)error.worst, allowed, error.peak,
               (long long)error.count, (long long)count);
}

/* Fills in `expected` and `precise`, for the names that the first has. */
static bool run_exact(Trial *t)
{
    take_names(&t->precise, &t->expected);
    return (karat_session_set_precision(t->exact, KARAT_PRECISION_F64) == KARAT_OK &&
            compute(t->exact, &t->precise, NULL) &&
            karat_session_set_precision(t->exact, KARAT_PRECISION_MODEL) == KARAT_OK &&
            compute(t->exact, &t->expected, NULL)) ||
           refused("exact");
}

static bool check_rounded_values(Trial *t)
{
    take_names(&t->exposed, &t->outputs);
    for (size_t i = 0; i < t->rounded.count; i++)
        values_place(&t->exposed, t->rounded.names[i]);
    if (!compute(t->fast[0], &t->exposed, NULL))
        return refused("fast");
    for (size_t i = 0; i < t->rounded.count; i++)
        t->rounded.tensors[i] = t->exposed.tensors[values_place(&t->exposed, t->rounded.names[i])];
    if (!feed(t->exact, &t->rounded))
        return refused("exact");

    for (size_t i = 0; i < t->rounded.count; i++) {
        const char *name = t->rounded.names[i];
        karat_session_set_input(t->exact, name, NULL);
        values_release(&t->expected);
        t->expected.names[0] = name;
        t->expected.count = 1;
        if (!run_exact(t) || !judge(name, t->rounded.tensors[i], t->expected.tensors[0],
                                    t->precise.tensors[0], true))
            return false;
        karat_session_set_input(t->exact, name, t->rounded.tensors[i]);
    }
    take_names(&t->expected, &t->outputs);
    bool done = run_exact(t);
    for (size_t i = 0; i < t->rounded.count; i++)
        karat_session_set_input(t->exact, t->rounded.names[i], NULL);
    return done;
}

static bool check_threads(Trial *t)
{
    for (int team = 1; team < TEAMS; team++) {
        take_names(&t->other, &t->outputs);
        guard_regions = team == GUARDED_TEAM;
        bool done = compute(t->fast[team], &t->other, &t->outputs);
        guard_regions = false;
        if (!done)
            return refused("fast");
        for (size_t i = 0; i < t->other.count; i++)
            if (!same_bits(t->other.tensors[i], t->outputs.tensors[i]))
                return complain("%s changes by %.3g on %d threads%s", t->other.names[i],
                                difference(t->other.tensors[i], t->outputs.tensors[i]).largest,
                                THREADS[team], team == GUARDED_TEAM ? ", outside the arena" : "");
    }
    return true;
}

/* A shape that depends on data does, and so does the copy of an input that is also an output. */
static bool may_allocate(const Trial *t)
{
    for (size_t i = 0; i < karat_model_node_count(t->model); i++)
        if (strcmp(karat_model_node(t->model, i)->op_type, "Compress") == 0)
            return true;
    for (size_t i = 0; i < t->outputs.count; i++)
        for (size_t j = 0; j < t->inputs.count; j++)
            if (strcmp(t->outputs.names[i], t->inputs.names[j]) == 0)
                return true;
    return false;
}

/* The last run had bound outputs, which it now writes again. */
static bool check_repeat(Trial *t)
{
    int64_t before = memory_allocation_count();
    if (karat_session_run(t->fast[TEAMS - 1]) != KARAT_OK)
        return refused("fast");
    if (memory_allocation_count() != before && !may_allocate(t))
        return complain("a second run allocates");
    for (size_t i = 0; i < t->other.count; i++)
        if (!same_bits(t->other.tensors[i], t->outputs.tensors[i]))
            return complain("%s changes in a second run", t->other.names[i]);
    return true;
}

static bool check_isa(Trial *t)
{
    for (int team = 0; team < TEAMS; team++)
        karat_session_set_isa(t->fast[team], current_isa);
    if (!compute(t->fast[0], &t->outputs, NULL))
        return refused("fast");
    if (t->rounded.count > 0 && !check_rounded_values(t))
        return false;
    for (size_t i = 0; i < t->outputs.count; i++)
        if (!judge(t->outputs.names[i], t->outputs.tensors[i], t->expected.tensors[i],
                   t->precise.tensors[i], false))
            return false;
    return check_threads(t) && check_repeat(t);
}

/* A graph is sure to be valid only at its first sizes. At the others both modes may refuse it. */
static bool check_inputs(Trial *t, const char *const *isas, bool may_be_invalid)
{
    bool fed = feed(t->exact, &t->inputs);
    for (int team = 0; team < TEAMS; team++)
        fed &= feed(t->fast[team], &t->inputs);
    take_names(&t->expected, &t->outputs);
    if (!fed)
        return refused("an input");
    if (may_be_invalid && !compute(t->exact, &t->expected, NULL))
        return !compute(t->fast[0], &t->outputs, NULL) || refused("only exact fails");
    if (t->rounded.count == 0 && !run_exact(t))
        return false;
    for (; *isas; isas++) {
        current_isa = *isas;
        if (!check_isa(t))
            return false;
    }
    return true;
}

/* The session that has seen all the earlier sizes gives the bits of one that has seen none. */
static bool check_after_others(Trial *t, int variant)
{
    karat_session *fresh;
    if (karat_session_create(t->model, &fresh) != KARAT_OK)
        return refused("opening");
    karat_session_set_isa(fresh, current_isa);
    karat_session_set_threads(fresh, 1);
    values_release(&t->inputs);
    make_inputs(t->model, variant, &t->inputs);
    take_names(&t->other, &t->outputs);
    bool ran = feed(fresh, &t->inputs) && compute(fresh, &t->other, NULL);
    bool same = ran == (feed(t->fast[0], &t->inputs) && compute(t->fast[0], &t->outputs, NULL));
    for (size_t i = 0; ran && same && i < t->other.count; i++)
        same = same_bits(t->other.tensors[i], t->outputs.tensors[i]);
    karat_session_free(fresh);
    return same || complain("earlier sizes change the results at sizes number %d", variant);
}

static bool check_sizes(Trial *t, const char *const *isas)
{
    for (size_t i = 0; i < karat_model_output_count(t->model); i++)
        values_place(&t->outputs, karat_model_output(t->model, i)->name);
    for (size_t i = 0; i < karat_model_metadata_count(t->model); i++) {
        const char *key = karat_model_metadata_key(t->model, i);
        if (strncmp(key, "rounded ", strlen("rounded ")) == 0)
            values_place(&t->rounded, karat_model_metadata(t->model, key));
    }
    bool open = make_inputs(t->model, 0, &t->inputs);
    bool good = check_inputs(t, isas, false);
    if (!good || !open)
        return good;
    values_release(&t->inputs);
    make_inputs(t->model, 1, &t->inputs);
    good = check_inputs(t, isas, true);
    static const int later_sizes[] = {2, 0, 3, 1};
    for (size_t i = 0; good && i < sizeof later_sizes / sizeof *later_sizes; i++)
        good = check_after_others(t, later_sizes[i]);
    return good;
}

static bool open_sessions(Trial *t)
{
    if (karat_model_open(current_path, &t->model) != KARAT_OK ||
        karat_session_create(t->model, &t->exact) != KARAT_OK)
        return false;
    karat_session_set_mode(t->exact, KARAT_EXACT);
    karat_session_set_threads(t->exact, 1);
    for (int team = 0; team < TEAMS; team++)
        if (karat_session_create(t->model, &t->fast[team]) != KARAT_OK ||
            karat_session_set_threads(t->fast[team], THREADS[team]) != KARAT_OK)
            return false;
    return true;
}

static bool check_model(const char *const *isas)
{
    static Trial t;
    t = (Trial){0};
    current_isa = "any";
    bool good = open_sessions(&t) ? check_sizes(&t, isas) : refused("opening");
    Values *owned[] = {&t.inputs, &t.outputs, &t.exposed, &t.expected, &t.precise, &t.other};
    for (size_t i = 0; i < sizeof owned / sizeof(Values *); i++)
        values_release(owned[i]);
    karat_session_free(t.exact);
    for (int team = 0; team < TEAMS; team++)
        karat_session_free(t.fast[team]);
    karat_model_free(t.model);
    guarded_free_all();
    return good;
}

static void name_the_model(int number)
{
    const char *parts[] = {current_path, " (", current_isa, "): it crashed\n"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (write(STDOUT_FILENO, parts[i], strlen(parts[i])) < 0)
            break;
    (void)signal(number, SIG_DFL);
}

int main(int count, char **arguments)
{
    bool chosen = count > 2 && strcmp(arguments[1], "--isa") == 0;
    const char *isas[ISA_COUNT + 1] = {chosen ? arguments[2] : NULL};
    Isa last = ISA_COUNT, isa;
    for (int i = 0, found = 0; !chosen && ISAS[i]; i++)
        if (isa_choose(ISAS[i], &isa) && (found == 0 || isa > last)) {
            isas[found++] = ISAS[i];
            last = isa;
        }
    if (!isa_choose(isas[0], &isa)) {
        printf("there is no instruction set \"%s\"\n", isas[0]);
        return 2;
    }

    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    (void)signal(SIGSEGV, name_the_model);
    int passed = 0, failed = 0;
    for (int i = chosen ? 3 : 1; i < count; i++) {
        current_path = arguments[i];
        *(check_model(isas) ? &passed : &failed) += 1;
    }
    printf("on");
    for (int i = 0; isas[i]; i++)
        printf(" %s", isas[i]);
    printf(": %d passed, %d failed\n", passed, failed);
    return failed > 0 || passed == 0;
}

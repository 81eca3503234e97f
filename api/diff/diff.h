/* The stages of a diff, in the order that karat_diff_run takes them. */
#ifndef KARAT_API_DIFF_DIFF_H
#define KARAT_API_DIFF_DIFF_H

#include "api/diff/dump.h"
#include "api/diff/lanes.h"
#include "api/diff/quantized.h"
#include "api/diff/rounding.h"
#include "api/diff/score.h"

/* A pass at a coarser resolution than this decides nothing. */
#define COARSEST_RESOLUTION 0.1

/* The first tensor with a bug. */
typedef struct {
    Dumped *dumped; /* NULL if there is none */
    Tensor theirs;  /* in float64 */
    Standard standard;
    int64_t worst_index;
} Fault;

struct karat_diff {
    karat_session *session;
    Subject subject;
    Pool pool;
    Dump dump;
    bool of_fast; /* the dump is our own */

    const Arithmetic *arithmetic; /* NULL until it is given or guessed */
    bool has_tolerance;
    double rtol, atol;

    bool started, finished;
    Tensor *forms;    /* for each value that the survey met: ours, without its data */
    Dumped **matched; /* in graph order; report.tensor_count of them */
    Fault fault;
    Ties ties;

    Lines unmatched, dump_next, notes, hints;
    bool *suggested; /* for each value: it is in dump_next */
    karat_diff_report report;
    karat_diff_fault first_fault;
    Tensor scores;
};

/* Whether a value is more than a constant, or something made from shapes alone. */
static inline bool varies(const karat_diff *diff, int value)
{
    return value != NO_VALUE && diff->forms[value].type && !diff->forms[value].identity;
}

/* diff.c: keeps one of their tensors. */
Status add_dumped(karat_diff *diff, const char *name, const Tensor *tensor, int digits);

/* survey.c: runs the model in float64, fits each dumped tensor to ours and measures its accumulated
 * error. With a plain threshold, that is also the judgement. */
Status survey(karat_diff *diff);

/* judge.c: gives each dumped tensor a verdict by its local error, supposing `arithmetic`. */
Status judge(karat_diff *diff, const Arithmetic *arithmetic);

/* fault.c: scores `theirs`, fills in the dumped tensor's info, and returns whether it is over the
 * limit. */
bool fails_standard(const karat_diff *diff, Dumped *dumped, const Tensor *theirs,
                    const Standard *standard, int64_t *worst_index);

/* Records a bug, which becomes the fault if it is the first. */
void record_bug(karat_diff *diff, Dumped *dumped, const Tensor *theirs, const Standard *standard,
                int64_t worst_index);
void forget_fault(karat_diff *diff);

/* Their tensor in the form that lets it take the place of ours: a constant keeps its type. */
Status stand_in_for(const Tensor *ours, const Tensor *theirs, Tensor *stand_in);

/* verdict.c: finds their arithmetic, judges under it, and sets the verdict of the whole. */
Status reach_verdict(karat_diff *diff);

/* patterns.c and variants.c: add hints about the fault. The second may also blame a node. */
Status describe_pattern(karat_diff *diff);
Status try_variants(karat_diff *diff, const Node **blamed);

/* report.c and summary.c: complete diff->report, and then its text. */
Status complete_report(karat_diff *diff);
Status write_summary(karat_diff *diff);

/* segment.c: the nodes that make `value` from the nearest dumped tensors, in graph order. */
typedef struct {
    int *nodes;
    int *inputs; /* the values that it starts from */
    int count, input_count;
    int *marks, mark; /* of the values that the latest search has seen */
} Segment;

Status segment_create(Segment *segment, const Graph *graph, Pool *pool);

/* `with_constants` adds the nodes that make the segment's constants from initializers. */
void segment_find(Segment *segment, const karat_diff *diff, int value, bool with_constants);

/* The model with their tensors fed in place of ours, wherever they fit, up to the fault. */
Status subject_before_fault(const karat_diff *diff, Subject *subject);

#endif

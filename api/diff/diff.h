/* The stages of a diff, in the order that karat_diff_run takes them. */
#ifndef KARAT_API_DIFF_DIFF_H
#define KARAT_API_DIFF_DIFF_H

#include "api/diff/dump.h"
#include "api/diff/lanes.h"
#include "api/diff/quantized.h"
#include "api/diff/replay.h"
#include "api/diff/score.h"
#include "api/diff/telling.h"

/* A pass at a coarser resolution than this decides nothing, if more tensors could sharpen it. */
#define COARSEST_RESOLUTION 0.1

enum { NOT_GIVEN = -1 };

/* A tensor with a bug. */
typedef struct {
    Dumped *dumped; /* NULL if there is none */
    Tensor theirs;  /* in float64 */
    Standard standard;
    int64_t worst_index;

    Lines hints;
    Tensor scores;
    karat_diff_fault told;
} Fault;

/* The nodes that make a value from the nearest dumped tensors, in graph order. */
typedef struct {
    int *nodes;
    int *inputs; /* the values that it starts from */
    int count, input_count;
    int *marks, mark; /* of the values that the latest search has seen */
} Segment;

struct karat_diff {
    karat_session *session;
    Subject subject;
    Pool pool;
    Dump dump;
    bool of_fast; /* the dump is our own */

    int precision; /* an arithmetic, or NOT_GIVEN */
    bool has_tolerance;
    double rtol, atol;
    const char *task; /* NULL until it is given */
    karat_setting *decoding;
    size_t decoding_count;
    Progress progress;

    bool started, finished;
    Tensor *forms;    /* for each value that the survey met: ours, without its data */
    Tensor *outputs;  /* of the graph in float64, where they were dumped */
    Dumped **matched; /* in graph order; report.tensor_count of them */
    bool quantized;   /* the graph is */
    bool of_npu;      /* most of the dump lies on int8 grids that are not in the graph */
    Stage stage;      /* on which their tensors are given */
    Segment segment;
    Fault first, worst; /* the second is set only where it is another tensor */
    Ties ties;

    Lines unmatched, dump_next, notes, answer;
    bool *suggested; /* for each value: it is in dump_next */
    karat_diff_report report;
};

/* Whether a value is more than a constant, or something made from shapes alone. */
static inline bool varies(const karat_diff *diff, int value)
{
    return value != NO_VALUE && diff->forms[value].type && !diff->forms[value].identity;
}

/* diff.c: keeps one of their tensors. */
Status add_dumped(karat_diff *diff, const char *name, const Tensor *tensor, int digits);

/* modules.c: matches the names of PyTorch's modules, as forward hooks give them. */
Status match_modules(karat_diff *diff);

/* survey.c: runs the model in float64, fits each dumped tensor to ours and measures its accumulated
 * error. With a plain threshold, that is also the judgement. */
Status survey(karat_diff *diff);

/* traits.c: what the values of a dumped tensor tell of how it was made. `theirs` and `expected` are
 * its values and the true ones, in float64. Masks are zeroed in both. */
Status find_traits(karat_diff *diff, Dumped *dumped, Tensor *theirs, Tensor *expected);
void conclude_traits(karat_diff *diff); /* from all of them together */
Status zero_masked(const Dumped *dumped, Tensor *tensor);

/* judge.c: puts their tensors on diff->stage. */
Status set_stage(karat_diff *diff);

/* Gives each dumped tensor a verdict by its local error. `precision` is as in karat_diff, and the
 * arithmetics in `presumed`, a set of bits, count as seen elsewhere in the dump. */
Status judge(karat_diff *diff, int precision, unsigned presumed);

/* fault.c: fills in the dumped tensor's info. NULL stands for a tensor of another shape. */
void record_figures(Dumped *dumped, const Tensor *expected, const Assessment *assessment);

/* Records a bug, which becomes a fault if it is the first or the worst. */
void record_bug(karat_diff *diff, Dumped *dumped, const Tensor *theirs, const Standard *standard,
                int64_t worst_index);
void forget_faults(karat_diff *diff);

/* verdict.c: judges, and sets the verdict and the precision of the whole. */
Status reach_verdict(karat_diff *diff);

/* patterns.c: add hints about a fault, and may name its cause. A later cause is a surer one. */
Status describe_pattern(karat_diff *diff, Fault *fault);
Status find_repair(karat_diff *diff, Fault *fault);
Status add_cause(karat_diff *diff, Fault *fault, const char *cause); /* NULL: out of memory */

/* variants.c: looks for a known mistake that gives their tensor. */
typedef struct {
    const char *description; /* NULL if none does */
    const Node *node;        /* to blame; NULL if it is in several */
} Mistake;
Status find_mistake(karat_diff *diff, const Dumped *dumped, const Tensor *theirs,
                    const Standard *standard, Mistake *mistake);

/* answers.c: says what changed in the decoded outputs. */
Status compare_answers(karat_diff *diff);

/* report.c, notes.c, headline.c and summary.c: complete diff->report, and then its text. */
Status complete_report(karat_diff *diff);
Status add_notes(karat_diff *diff);
Status write_headline(karat_diff *diff);
Status write_summary(karat_diff *diff);

/* More of the dump is left out than is compared. */
bool is_mostly_unmatched(const karat_diff *diff);

/* segment.c */
Status segment_create(Segment *segment, const Graph *graph, Pool *pool);

/* `with_constants` adds the nodes that make the segment's constants from initializers. */
void segment_find(Segment *segment, const karat_diff *diff, int value, bool with_constants);

#endif

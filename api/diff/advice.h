/* Which layers a lower precision costs most at the outputs, found by running the model so. */
#ifndef KARAT_API_DIFF_ADVICE_H
#define KARAT_API_DIFF_ADVICE_H

#include "api/diff/replay.h"
#include "api/diff/telling.h"
#include "api/text.h"

typedef struct {
    Subject subject;
    Stage stage;
    Tensor *expected; /* the graph's outputs */
} InputSet;

struct karat_advice {
    karat_session *session;
    const Graph *graph;
    int arithmetic;
    double tolerance, rtol, atol;
    Progress progress;
    InputSet **sets;
    size_t set_count;
    bool started;

    bool *computes;   /* for each node: it makes floats that vary */
    bool *overflows;  /* for each node: inside, where no emulation shows it */
    double work;      /* elements that a run of all the sets makes */
    int runs, budget; /* of emulations: those made, and about how many there will be */

    const karat_layer **layers;
    karat_advice_report report;
    Pool pool;
};

/* advice.c: sets what the outputs are held to. */
Status expect_outputs(karat_advice *advice, const Manner *manner);

/* The error of the outputs in a manner, as karat_advice_report defines it. */
Status emulate(karat_advice *advice, const Manner *manner, double *error);

Status add_layer(karat_advice *advice, int node, double cost);

/* keeping.c and costs.c: fill in the errors and the layers, for a half type and for int8. */
Status choose_kept_layers(karat_advice *advice);
Status rank_quantized_layers(karat_advice *advice);

#endif

/* A model with its inputs, borrowed from a session for runs of another kind than its own. */
#ifndef KARAT_API_SUBJECT_H
#define KARAT_API_SUBJECT_H

#include "api/internal.h"

typedef struct {
    Runtime *runtime;
    const Graph *graph;
    Binding *feeds; /* each holds a reference; of two for one value, the later counts */
    int feed_count;
    Pool pool;
} Subject;

/* With the session's feeds as they are now. Call subject_release whatever the result. */
Status subject_create(Subject *subject, karat_session *session);
Status subject_copy(Subject *copy, const Subject *subject);
void subject_release(Subject *subject);

/* Keeps `tensor`, as tensor_keep does. */
Status subject_feed(Subject *subject, int value, const Tensor *tensor);
Binding *subject_find_feed(const Subject *subject, int value); /* or NULL */

/* What borrow_session took from a session, for return_session to put back. */
typedef struct {
    Mode mode;
    Precision precision;
    Observer observer;
} Loan;

/* Sets the session's runtime to MODE_EXACT with no observer, and starts its time limit. */
Loan borrow_session(karat_session *session);
void return_session(karat_session *session, Loan loan);

/* A node's name, or if it has none, its first output's. */
const char *node_label(const Graph *graph, const Node *node);

bool is_graph_output(const Graph *graph, int value);

/* "f16", as the command spells it; "model" for PRECISION_MODEL. */
const char *precision_name(Precision precision);

#endif

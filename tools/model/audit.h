/* Checks a golden bundle: its files against its manifest, and the manifest against a new run. */
#ifndef KARAT_TOOLS_MODEL_AUDIT_H
#define KARAT_TOOLS_MODEL_AUDIT_H

#include "tools/model/session.h"

/* Start from zeros, and release `problems`. */
typedef struct {
    size_t sets, tensors; /* that were computed again */
    Strings problems;
} Audit;

/* A difference is a problem in the audit, not a failure. Of `machine`, the mode, the precision and
 * the seed are ignored. */
bool audit_bundle(const char *folder, const SessionOptions *machine, Audit *audit);

#endif

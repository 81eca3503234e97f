/* The tuned code, as the rest of the library sees it. */
#ifndef KARAT_OPS_FAST_BACKEND_H
#define KARAT_OPS_FAST_BACKEND_H

#include "core/operator.h"

/* For Runtime.backend, in both modes. */
extern const Backend fast_backend;

/* What `fast` does with an operator, in a few words; NULL if it runs the reference kernel. */
const char *fast_path_description(const Operator *op);

#endif

/* Reading the attributes and the one-element inputs that steer an operator, for prepare. */
#ifndef KARAT_OPS_MATH_ARGUMENTS_H
#define KARAT_OPS_MATH_ARGUMENTS_H

#include "core/operator.h"

/* An attribute that names one of the `allowed` types. With no `fallback` it is required. */
Status attribute_type(Call *call, const char *name, Type fallback, TypeSet allowed, Type *type);

/* The one integer in input `index`, through needs_data. If that is left out, `*value` stays. */
Status input_int(Call *call, int index, const char *role, int64_t *value);

#endif

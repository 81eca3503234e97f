/* The float types of 16 bits or fewer, for which C has no arithmetic. */
#ifndef KARAT_CORE_MINIFLOAT_H
#define KARAT_CORE_MINIFLOAT_H

#include "core/types.h"

double minifloat_decode(Type type, uint32_t code);

/* Rounds to nearest, ties to even. See convert_elements for overflow and NaN. */
uint32_t minifloat_encode(Type type, double x);

#endif

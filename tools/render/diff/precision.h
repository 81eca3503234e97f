/* What a lower precision costs a model: the first overflow, and the layers that lose most. */
#ifndef KARAT_TOOLS_RENDER_DIFF_PRECISION_H
#define KARAT_TOOLS_RENDER_DIFF_PRECISION_H

#include <karat.h>
#include <stdbool.h>

#include "tools/cli/json.h"

/* Studies the session's inputs if `precision` is tf32, f16 or bf16, and otherwise leaves `*report`
 * alone. */
bool check_low_precision(karat_session *session, int precision, karat_precision_report **report);

/* Adds "first_overflow" and "losses" to an object, unless `report` is NULL. Returns the object. */
json_t *with_precision_report(json_t *object, const karat_precision_report *report);

json_t *advice_json(const karat_advice_report *advice); /* null for NULL */

#endif

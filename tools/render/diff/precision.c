#include "tools/render/diff/precision.h"

#include "tools/cli/message.h"

static json_t *loss_json(const karat_loss *loss)
{
    if (!loss)
        return json_null();
    return json_pack("{so so so so so so so}", "tensor", json_text(loss->name), "node",
                     json_text(loss->node), "op", json_text(loss->op), "largest",
                     json_finite(loss->largest), "local_error", json_finite(loss->local_error),
                     "accumulated_error", json_finite(loss->accumulated_error), "overflow",
                     json_text(*loss->overflow ? loss->overflow : NULL));
}

json_t *with_precision_report(json_t *object, const karat_precision_report *report)
{
    if (!report)
        return object;
    json_t *losses = json_array();
    for (size_t i = 0; i < report->loss_count; i++)
        json_array_append_new(losses, loss_json(report->losses[i]));
    json_object_set_new(object, "first_overflow", loss_json(report->first_overflow));
    json_object_set_new(object, "losses", losses);
    return object;
}

json_t *advice_json(const karat_advice_report *advice)
{
    if (!advice)
        return json_null();
    json_t *layers = json_array();
    for (size_t i = 0; i < advice->layer_count; i++)
        json_array_append_new(layers,
                              json_pack("{so so so}", "node", json_text(advice->layers[i]->node),
                                        "op", json_text(advice->layers[i]->op), "cost",
                                        json_finite(advice->layers[i]->cost)));
    return json_pack("{sf so so sb so so}", "tolerance", advice->tolerance, "error_before",
                     json_finite(advice->error_before), "error_after",
                     json_finite(advice->error_after), "reached", advice->reached, "layers", layers,
                     "trtexec", json_text(*advice->trtexec ? advice->trtexec : NULL));
}

bool check_low_precision(karat_session *session, int precision, karat_precision_report **report)
{
    return precision < KARAT_PRECISION_TF32 ||
           check(karat_precision_check(session, (karat_precision)precision, report));
}

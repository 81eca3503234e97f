#include "tools/render/diff/report.h"

#include <math.h>

#include "tools/cli/table.h"

static void number_cell(Table *table, int digits, double number)
{
    if (isnan(number))
        table_cell(table, "-");
    else
        table_cell(table, "%.*g", digits, number);
}

void print_tensor_table(const karat_diff *diff, const karat_diff_report *report)
{
    Table table = {.columns = "llrrrrrrll"};
    table_headings(&table,
                   "tensor|op|max error|RMS error|cosine|local error|noise|score|ran in|verdict");
    for (size_t i = 0; i < report->tensor_count; i++) {
        const karat_diff_tensor_info *info = karat_diff_tensor(diff, i);
        table_cell(&table, "%s", info->name);
        table_cell(&table, "%s", info->op);
        number_cell(&table, 2, info->max_error);
        number_cell(&table, 2, info->rms_error);
        number_cell(&table, 8, info->cosine);
        number_cell(&table, 2, info->local_error);
        number_cell(&table, 2, info->noise);
        number_cell(&table, 3, info->score);
        table_cell(&table, "%s", *info->precision ? info->precision : "-");
        table_cell(&table, "%s",
                   info->verdict == KARAT_VERDICT_BUG ? "BUG" : karat_verdict_name(info->verdict));
    }
    table_print(&table);
}

static json_t *tensor_json(const karat_diff_tensor_info *info)
{
    json_t *object = json_pack("{so so so so ss ss sI sI sI}", "name", json_text(info->name),
                               "their_name", json_text(info->their_name), "node",
                               json_text(info->node), "op", json_text(info->op), "shape",
                               info->shape, "verdict", karat_verdict_name(info->verdict),
                               "segment_nodes", (json_int_t)info->segment_nodes, "count",
                               (json_int_t)info->count, "over_limit", (json_int_t)info->over_limit);
    const struct {
        const char *key;
        double value;
    } numbers[] = {
        {"max_error", info->max_error},
        {"rms_error", info->rms_error},
        {"relative_error", info->relative_error},
        {"cosine", info->cosine},
        {"local_error", info->local_error},
        {"noise", info->noise},
        {"resolution", info->resolution},
        {"score", info->score},
        {"drift", info->drift},
        {"clipped", info->clipped},
    };
    json_object_set_new(object, "precision",
                        *info->precision ? json_text(info->precision) : json_null());
    for (size_t i = 0; i < LENGTH(numbers); i++)
        json_object_set_new(object, numbers[i].key, json_finite(numbers[i].value));
    return object;
}

static json_t *fault_json(const karat_diff_fault *fault)
{
    if (!fault)
        return json_null();
    return json_pack("{so so so so so ss so so so so}", "node", json_text(fault->node), "op",
                     json_text(fault->op), "tensor", json_text(fault->tensor->name), "segment",
                     json_text(fault->segment), "score", json_finite(fault->tensor->score),
                     "worst_at", fault->worst_at, "worst_theirs", json_finite(fault->worst_theirs),
                     "worst_expected", json_finite(fault->worst_expected), "hints",
                     json_texts(fault->hints, fault->hint_count), "cause", json_text(fault->cause));
}

static json_t *answer_json(const karat_diff_report *report)
{
    if (!report->answer_count)
        return json_null();
    return json_pack("{ss sb so so}", "task", report->task, "changed", report->answer_changed,
                     "summary", json_text(report->answer[0]), "changes",
                     json_texts(report->answer + 1, report->answer_count - 1));
}

json_t *report_json(const karat_diff *diff, const karat_diff_report *report)
{
    json_t *tensors = json_array(), *candidates = json_object();
    for (size_t i = 0; i < report->tensor_count; i++)
        json_array_append_new(tensors, tensor_json(karat_diff_tensor(diff, i)));
    for (size_t i = 0; i < report->candidate_count; i++)
        json_object_set_new(candidates, report->candidate_precisions[i],
                            json_string(karat_verdict_name(report->candidate_verdicts[i])));
    json_t *faults = json_array();
    for (size_t i = 0; i < report->fault_count; i++)
        json_array_append_new(faults,
                              json_pack("{so so so}", "tensor", json_text(report->faults[i]->name),
                                        "node", json_text(report->faults[i]->node), "score",
                                        json_finite(report->faults[i]->score)));
    return json_pack("{ss so so so so so so ss? ss sf so so so so so}", "verdict",
                     karat_verdict_name(report->verdict), "headline", json_text(report->headline),
                     "remedy", json_text(*report->remedy ? report->remedy : NULL), "answer",
                     answer_json(report), "worst_fault", fault_json(report->worst_fault), "faults",
                     faults, "first_fault", fault_json(report->first_fault), "precision",
                     *report->precision ? report->precision : NULL, "precision_reason",
                     report->precision_reason, "limit", report->limit, "candidates", candidates,
                     "unmatched", json_texts(report->unmatched, report->unmatched_count),
                     "dump_next", json_texts(report->dump_next, report->dump_next_count), "notes",
                     json_texts(report->notes, report->note_count), "tensors", tensors);
}

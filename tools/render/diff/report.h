/* The results of a diff: as a table, as JSON and as a page. */
#ifndef KARAT_TOOLS_RENDER_DIFF_REPORT_H
#define KARAT_TOOLS_RENDER_DIFF_REPORT_H

#include <karat.h>
#include <stdbool.h>
#include <string.h>

#include "tools/cli/json.h"

/* The report's text after its headline. */
static inline const char *details_of(const karat_diff_report *report)
{
    return report->text + strlen(report->headline) + 1;
}

void print_tensor_table(const karat_diff *diff, const karat_diff_report *report);
json_t *report_json(const karat_diff *diff, const karat_diff_report *report);

/* page.c */
bool write_page(const char *path, const char *title, const karat_diff *diff,
                const karat_diff_report *report);

#endif

/* The report as one HTML page that needs no other file. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/text.h"
#include "tools/formats/pending.h"
#include "tools/render/diff/figures.h"
#include "tools/render/diff/report.h"

/* mk/diff.mk has this file compiled again when they change. */
__asm__(".pushsection .rodata\n"
        "page_style: .incbin \"tools/render/diff/page.css\"\n.byte 0\n"
        "page_script: .incbin \"tools/render/diff/page.js\"\n.byte 0\n"
        ".popsection");
extern const char page_style[] __attribute__((visibility("hidden")));
extern const char page_script[] __attribute__((visibility("hidden")));

void write_escaped(FILE *page, const char *text)
{
    char *safe = printable(text);
    for (const char *c = safe; *c; c++) {
        if (strchr("<>&\"'", *c))
            fprintf(page, "&#%d;", *c);
        else
            fputc(*c, page);
    }
    free(safe);
}

static void write_summary(FILE *page, const char *title, const karat_diff_report *report)
{
    fputs("<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
          "<meta name=viewport content='width=device-width'>\n"
          "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; img-src data:; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>karat diff: ",
          page);
    write_escaped(page, title);
    fprintf(page, "</title>\n<style>\n%s</style>\n<h1><span class=%s>%.*s</span> ", page_style,
            karat_verdict_name(report->verdict), (int)strcspn(report->headline, " "),
            report->headline);
    write_escaped(page, report->headline + strcspn(report->headline, " ") + 1);
    fputs("</h1>\n<pre>", page);
    write_escaped(page, title);
    fputs(": ", page);
    for (const char *line = details_of(report); *line;) {
        size_t length = strcspn(line, "\n");
        char *text = format_text("%.*s", (int)length, line);
        write_escaped(page, text);
        fputc('\n', page);
        free(text);
        line += length + (line[length] != '\0');
    }
    fputs("</pre>\n", page);
}

static void write_text_cell(FILE *page, const char *kind, const char *text)
{
    fprintf(page, "<td class=%s>", kind);
    write_escaped(page, text);
    fputs("</td>", page);
}

static void write_number_cell(FILE *page, int digits, double number)
{
    if (isnan(number))
        fputs("<td>-</td>", page);
    else
        fprintf(page, "<td>%.*g</td>", digits, number);
}

static void write_row(FILE *page, size_t number, const karat_diff_tensor_info *info)
{
    const char *verdict = karat_verdict_name(info->verdict);
    fprintf(page, "<tr id=t%zu class=%s><td>%zu</td>", number, verdict, number);
    write_text_cell(page, "name", info->name);
    write_text_cell(page, "name", info->node);
    write_text_cell(page, "text", info->op);
    write_text_cell(page, "text", info->shape);
    write_number_cell(page, 2, info->max_error);
    write_number_cell(page, 2, info->rms_error);
    write_number_cell(page, 8, info->cosine);
    write_number_cell(page, 2, info->local_error);
    write_number_cell(page, 2, info->noise);
    write_number_cell(page, 3, info->score);
    write_text_cell(page, "text", info->precision);
    write_text_cell(page, "text", verdict);
    fputs("</tr>\n", page);
}

static void write_table(FILE *page, const karat_diff *diff, const karat_diff_report *report)
{
    static const struct {
        const char *label;
        bool is_text;
    } columns[] = {{"#", false},         {"tensor", true},  {"node", true},
                   {"op", true},         {"shape", true},   {"max error", false},
                   {"RMS error", false}, {"cosine", false}, {"local error", false},
                   {"noise", false},     {"score", false},  {"ran in", true},
                   {"verdict", true}};
    fputs("<h2>Tensors</h2>\n<p>Max error, RMS error and cosine are against the whole model in "
          "float64. A click on a heading sorts.</p>\n<table>\n<thead><tr>",
          page);
    for (size_t i = 0; i < LENGTH(columns); i++)
        fprintf(page, "<th%s><button>%s</button></th>", columns[i].is_text ? " class=text" : "",
                columns[i].label);
    fputs("</tr></thead>\n<tbody>\n", page);
    for (size_t i = 0; i < report->tensor_count; i++)
        write_row(page, i + 1, karat_diff_tensor(diff, i));
    fputs("</tbody>\n</table>\n", page);
}

static void write_depth(FILE *page, const karat_diff *diff, const karat_diff_report *report)
{
    bool has_band = report->limit == KARAT_DIFF_LIMIT;
    fputs("<h2>Error by depth</h2>\n<p>RMS errors, relative to the tensor. "
          "<i class=accumulated></i>Accumulated since the input. ",
          page);
    fputs(has_band ? "<i class=band></i>The local error that rounding explains. Local error: "
                   : "Against the threshold: ",
          page);
    fputs("<i class=rounding></i>rounding, <i class=undecided></i>undecided, <i class=bug></i>bug. "
          "The worst element decides, so a bug in a few may lie low.</p>\n",
          page);
    write_chart(page, diff, report);
}

static bool write_fault(FILE *page, const karat_diff_report *report)
{
    const karat_diff_fault *fault = report->first_fault;
    if (!fault || !fault->scores)
        return true;
    fputs("<h2>Error map of ", page);
    write_escaped(page, fault->tensor->name);
    fprintf(
        page,
        "</h2>\n<p>Shape %s. Each cell has the worst score along the other axes: blue is within "
        "the limit of %g, and orange to dark red is over it, up to %.3g.</p>\n",
        fault->tensor->shape, report->limit, fault->tensor->score);
    return write_error_map(page, fault->scores, report->limit);
}

static void write_unmatched(FILE *page, const karat_diff_report *report)
{
    if (report->unmatched_count == 0)
        return;
    fputs("<h2>Unmatched names</h2>\n<pre>", page);
    for (size_t i = 0; i < report->unmatched_count; i++) {
        write_escaped(page, report->unmatched[i]);
        fputc('\n', page);
    }
    fputs("</pre>\n", page);
}

bool write_page(const char *path, const char *title, const karat_diff *diff,
                const karat_diff_report *report)
{
    Pending pending;
    bool ok = pending_begin(&pending, path, PENDING_FILE);
    if (ok) {
        FILE *page = pending.stream;
        write_summary(page, title, report);
        write_depth(page, diff, report);
        ok = write_fault(page, report);
        write_table(page, diff, report);
        write_unmatched(page, report);
        fprintf(page, "<script>\n%s</script>\n</html>\n", page_script);
    }
    return pending_end(&pending, ok);
}

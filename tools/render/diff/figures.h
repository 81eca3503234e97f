/* The pictures of the page, as HTML. */
#ifndef KARAT_TOOLS_RENDER_DIFF_FIGURES_H
#define KARAT_TOOLS_RENDER_DIFF_FIGURES_H

#include <karat.h>
#include <stdbool.h>
#include <stdio.h>

/* Writes any text so that it stays text, in an element or in a quoted attribute. */
void write_escaped(FILE *page, const char *text);

/* chart.c: each tensor's errors, in graph order, against the band that rounding explains. */
void write_chart(FILE *page, const karat_diff *diff, const karat_diff_report *report);

/* error_map.c: where in the faulty tensor the scores are high. */
bool write_error_map(FILE *page, const karat_tensor *scores, double limit);

#endif

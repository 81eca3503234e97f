/* Columns of text on standard output, each as wide as its cells need. */
#ifndef KARAT_TOOLS_CLI_TABLE_H
#define KARAT_TOOLS_CLI_TABLE_H

#include "tools/cli/text.h"

/* Start with `Table table = {.columns = "llr"}`: a letter for each, to align it left or right. */
typedef struct {
    const char *columns;
    Strings cells;
} Table;

/* Adds the next cell, row by row. Control characters are spelled out. */
void table_cell(Table *table, const char *format, ...) FORMAT_AT(2);

/* Leaves the rest of the row empty. */
void table_end_row(Table *table);

/* Adds a row of headings, which are separated by |. */
void table_headings(Table *table, const char *headings);

/* Prints the table and empties it. */
void table_print(Table *table);

#endif

#include "tools/cli/table.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "tools/cli/message.h"

/* A longer cell pushes the rest of its own row aside, and does not widen every row. */
enum { WIDEST_COLUMN = 64 };

void table_cell(Table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vformat_text(format, arguments);
    va_end(arguments);
    *APPEND(table->cells.items, table->cells.count) = printable(text);
    free(text);
}

void table_end_row(Table *table)
{
    while (table->cells.count % strlen(table->columns) != 0)
        strings_add(&table->cells, "");
}

void table_headings(Table *table, const char *headings)
{
    for (size_t i = 0; table->columns[i]; i++) {
        int length = (int)strcspn(headings, "|");
        table_cell(table, "%.*s", length, headings);
        headings += length + (headings[length] == '|');
    }
}

static int display_width(const char *text)
{
    wchar_t wide[WIDEST_COLUMN];
    int width = wcswidth(wide, mbstowcs(wide, text, WIDEST_COLUMN));
    return width < WIDEST_COLUMN ? width : WIDEST_COLUMN;
}

static void print_row(const char *columns, const int *widths, char *const *cells, size_t count)
{
    while (count > 0 && !*cells[count - 1])
        count--;
    for (size_t i = 0; i < count; i++) {
        int padding = widths[i] - display_width(cells[i]);
        int before = (i ? 2 : 0) + (columns[i] == 'r' ? padding : 0);
        int after = columns[i] == 'r' || i + 1 == count ? 0 : padding;
        printf("%*s%s%*s", before, "", cells[i], after, "");
    }
    putchar('\n');
}

void table_print(Table *table)
{
    size_t columns = strlen(table->columns);
    int *widths = allocate(columns, sizeof *widths);
    for (size_t i = 0; i < table->cells.count; i++) {
        int width = display_width(table->cells.items[i]);
        if (width > widths[i % columns])
            widths[i % columns] = width;
    }
    end_progress();
    for (size_t first = 0; first + columns <= table->cells.count; first += columns)
        print_row(table->columns, widths, table->cells.items + first, columns);
    free(widths);
    strings_release(&table->cells);
}

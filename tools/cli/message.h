/* All that the command says. Models and file names come from strangers, so each function here
 * spells out control characters, newlines among them: a format never contains one.
 *
 * A function of the command that can fail records why and returns false. Its callers may add
 * context, and the one that decides what happens next reports it. */
#ifndef KARAT_TOOLS_CLI_MESSAGE_H
#define KARAT_TOOLS_CLI_MESSAGE_H

#include <karat.h>
#include <stdio.h>

#include "tools/cli/text.h"

/* Records an error and yields false. A macro, so that analysers see the value. */
#define fail(...) (set_error(__VA_ARGS__), false)

/* Puts "context: " before the recorded error and yields false: `read(f) || failed_in("%s", f)`. */
#define failed_in(...) (add_error_context(__VA_ARGS__), false)

void set_error(const char *format, ...) FORMAT_AT(1);
void add_error_context(const char *format, ...) FORMAT_AT(1);

/* Whether a call to the library succeeded. If not, its message becomes the recorded error. */
static inline bool check(karat_status status)
{
    return status == KARAT_OK || fail("%s", karat_last_error());
}

const char *last_error(void);
void report_error(void); /* prints it as a notice */

void notice(const char *format, ...) FORMAT_AT(1);     /* "karat: ..." on standard error */
void print_line(const char *format, ...) FORMAT_AT(1); /* on standard output */

/* Draws a bar on standard error, if that is a terminal. Any message wipes it, as does the end. */
void show_progress(size_t done, size_t total, const char *label);
void end_progress(void);

#endif

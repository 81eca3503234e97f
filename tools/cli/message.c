#include "tools/cli/message.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static char *error_text;
static bool progress_is_shown;

void set_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vformat_text(format, arguments); /* may quote the old one */
    va_end(arguments);
    free(error_text);
    error_text = text;
}

void add_error_context(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *context = vformat_text(format, arguments);
    va_end(arguments);
    set_error("%s: %s", context, last_error());
    free(context);
}

const char *last_error(void)
{
    return error_text ? error_text : "";
}

void report_error(void)
{
    notice("%s", last_error());
}

static void write_line(FILE *stream, const char *prefix, const char *format, va_list arguments)
{
    char *text = vformat_text(format, arguments);
    char *safe = printable(text);
    end_progress();
    fprintf(stream, "%s%s\n", prefix, safe);
    free(safe);
    free(text);
}

void notice(const char *format, ...)
{
    fflush(stdout); /* keeps the order when both go to one file */
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, "karat: ", format, arguments);
    va_end(arguments);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, "", format, arguments);
    va_end(arguments);
}

void show_progress(size_t done, size_t total, const char *label)
{
    static const char full[] = "####################";
    const int width = (int)strlen(full);
    struct winsize window;
    if (total == 0 || ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0)
        return;

    char *safe = printable(label);
    char *line = format_text("[%-*.*s] %zu/%zu %s", width, (int)(done * width / total), full, done,
                             total, safe);
    /* A line that wrapped could not be wiped. */
    fprintf(stderr, "\r\033[K%.*s", (window.ws_col ? window.ws_col : 80) - 1, line);
    progress_is_shown = true;
    free(line);
    free(safe);
}

void end_progress(void)
{
    if (progress_is_shown)
        fputs("\r\033[K", stderr);
    progress_is_shown = false;
}

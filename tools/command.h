/* A subcommand of karat. To add one, define a Command in a file of its own and name it in
 * commands.def. commands/ops.c is a short example. */
#ifndef KARAT_TOOLS_COMMAND_H
#define KARAT_TOOLS_COMMAND_H

#include "tools/cli/message.h"
#include "tools/cli/options.h"

typedef enum {
    EXIT_OK,
    EXIT_DIFFERENT, /* a comparison failed */
    EXIT_ERROR,
    EXIT_UNDECIDED
} ExitStatus;

typedef struct {
    const char *name;
    const char *summary; /* one line, for `karat --help` */
    const char *details; /* the rest of its own --help, with an example; may be NULL */

    /* What it takes beside options, as in "MODEL IMAGE..." or "[NAME]". Their number is checked
     * against this: a word in brackets may be left out, and one with dots may be repeated. */
    const char *arguments;

    /* The options are stored in a structure of `settings_size` bytes, which starts as a copy of
     * `defaults`, or as zeros if that is NULL. */
    const Option *options;
    size_t settings_size;
    const void *defaults;

    ExitStatus (*run)(const void *settings, Strings arguments);
} Command;

#define COMMAND(name) extern const Command name##_command;
#include "tools/commands.def"
#undef COMMAND

/* EXIT_OK if `ok`. Otherwise prints the recorded error and gives EXIT_ERROR. */
ExitStatus exit_status(bool ok);

#endif

/* Options are declared in tables, which give both the parsing and the --help:
 *
 *     static const Option options[] = {
 *         {"-o, --output FILE", "where to write", TEXT(Settings, output)},
 *         {"--runs N", "how often (default 10)", INTEGER(Settings, runs, 1, INT_MAX)},
 *         {"--format npy|pb", "what to write", CHOICE(Settings, format)},
 *         {GROUP(Settings, session, session_options)},
 *         {JSON_OPTION(Settings, json)},
 *         {0},
 *     };
 *
 * Options and arguments come in any order; a value follows after a space or an equals sign. */
#ifndef KARAT_TOOLS_CLI_OPTIONS_H
#define KARAT_TOOLS_CLI_OPTIONS_H

#include <limits.h>

#include "tools/cli/text.h"

typedef enum {
    OPTION_END,
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_LIST,
    OPTION_INTEGER,
    OPTION_NUMBER,
    OPTION_CHOICE,
    OPTION_BYTES,
    OPTION_SEED,
    OPTION_GROUP
} OptionKind;

typedef struct Option {
    const char *usage, *help;
    OptionKind kind;
    size_t offset; /* of the member that receives it */
    double least, most;
    const struct Option *group;
} Option;

typedef struct {
    bool given;
    uint64_t value;
} Seed;

/* Does not compile unless the member has the type. */
#define STORED_IN(Struct, member, Type) \
    .offset = _Generic(((Struct *)0)->member, Type : offsetof(Struct, member))

#define FLAG(Struct, member) .kind = OPTION_FLAG, STORED_IN(Struct, member, bool)
#define TEXT(Struct, member) .kind = OPTION_TEXT, STORED_IN(Struct, member, const char *)
#define SEED(Struct, member) .kind = OPTION_SEED, STORED_IN(Struct, member, Seed)
#define INTEGER(Struct, member, low, high) \
    .kind = OPTION_INTEGER, STORED_IN(Struct, member, int), .least = (low), .most = (high)
#define NUMBER(Struct, member, low, high) \
    .kind = OPTION_NUMBER, STORED_IN(Struct, member, double), .least = (low), .most = (high)

/* May be repeated. If its usage ends in "...", it also takes the arguments right after it. */
#define LIST(Struct, member) .kind = OPTION_LIST, STORED_IN(Struct, member, Strings)

/* Stores the place of the value among those in the usage, counted from 1: 0 is "not given". */
#define CHOICE(Struct, member) .kind = OPTION_CHOICE, STORED_IN(Struct, member, int)

/* "512M", "2G" */
#define BYTES(Struct, member) .kind = OPTION_BYTES, STORED_IN(Struct, member, size_t)

/* Includes another table, whose options are stored in the structure `member`. */
#define GROUP(Struct, member, table) \
    .kind = OPTION_GROUP, .offset = offsetof(Struct, member), .group = (table)

#define JSON_OPTION(Struct, member) \
    "--json", "print one JSON document, and nothing else, on standard output", FLAG(Struct, member)

/* `words` ends with NULL and outlives `settings`. Those that are not options go to `arguments`. */
bool parse_options(const Option *options, char **words, void *settings, Strings *arguments);
void release_options(const Option *options, void *settings);

bool asks_for_help(char **words);
void print_options(const Option *options);

#endif

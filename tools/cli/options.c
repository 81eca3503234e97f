#include "tools/cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"

/* An option with its usage taken apart: "-o, --output FILE". */
typedef struct {
    const Option *option;
    char letter; /* 0 if it has none */
    char name[32];
    const char *value_name; /* "" for a flag */
    size_t offset;          /* in the outermost structure */
} Entry;

typedef struct {
    Entry *items;
    size_t count;
} Entries;

static void collect(const Option *option, size_t base, Entries *entries)
{
    for (; option->kind != OPTION_END; option++) {
        if (option->kind == OPTION_GROUP) {
            collect(option->group, base + option->offset, entries);
            continue;
        }
        Entry *entry = APPEND(entries->items, entries->count);
        const char *name = strstr(option->usage, "--");
        int length = (int)strcspn(name, " ");
        entry->option = option;
        if (name != option->usage)
            entry->letter = option->usage[1];
        snprintf(entry->name, sizeof entry->name, "%.*s", length, name);
        entry->value_name = name + length + (name[length] == ' ');
        entry->offset = base + option->offset;
    }
}

static Entries flatten(const Option *options)
{
    Entries entries = {0};
    collect(options, 0, &entries);
    return entries;
}

/* ---- Values */

static bool parse_number(const Entry *entry, const char *text, double *number)
{
    const Option *option = entry->option;
    bool whole = option->kind == OPTION_INTEGER;
    char *end;
    *number = strtod(text, &end);
    if (end != text && !*end && isfinite(*number) && *number >= option->least &&
        *number <= option->most && (!whole || *number == floor(*number)))
        return true;

    const char *kind = whole ? "a whole number" : "a number";
    if (option->most >= INT_MAX)
        return fail("%s takes %s from %g up, not \"%s\"", entry->name, kind, option->least, text);
    return fail("%s takes %s from %g to %g, not \"%s\"", entry->name, kind, option->least,
                option->most, text);
}

static bool parse_choice(const Entry *entry, const char *text, int *choice)
{
    const char *word = entry->value_name;
    for (*choice = 1; *word; ++*choice) {
        size_t length = strcspn(word, "|");
        if (strlen(text) == length && strncasecmp(word, text, length) == 0)
            return true;
        word += length + (word[length] == '|');
    }
    return fail("%s takes %s, not \"%s\"", entry->name, entry->value_name, text);
}

static bool parse_bytes(const Entry *entry, const char *text, size_t *bytes)
{
    static const char units[] = "KMGT";
    char *end;
    double size = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        end++;
    }
    bool ends_well = !*end || strcasecmp(end, "B") == 0 || (unit && strcasecmp(end, "iB") == 0);
    if (!ends_well || !(size >= 1 && size < (double)SIZE_MAX))
        return fail("%s takes a size such as 500M or 2G, not \"%s\"", entry->name, text);
    *bytes = (size_t)size;
    return true;
}

static bool parse_seed(const Entry *entry, const char *text, Seed *seed)
{
    char *end;
    errno = 0;
    *seed = (Seed){true, strtoull(text, &end, 10)};
    return (isdigit((unsigned char)*text) && !*end && errno == 0) ||
           fail("%s takes a whole number from 0 up, not \"%s\"", entry->name, text);
}

static bool store_value(const Entry *entry, const char *text, void *member)
{
    double number;
    switch (entry->option->kind) {
    case OPTION_LIST:
        strings_add(member, text);
        return true;
    case OPTION_INTEGER:
        if (!parse_number(entry, text, &number))
            return false;
        *(int *)member = (int)number;
        return true;
    case OPTION_NUMBER:
        return parse_number(entry, text, member);
    case OPTION_CHOICE:
        return parse_choice(entry, text, member);
    case OPTION_BYTES:
        return parse_bytes(entry, text, member);
    case OPTION_SEED:
        return parse_seed(entry, text, member);
    default:
        *(const char **)member = text;
        return true;
    }
}

/* ---- Words */

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

static const Entry *find_entry(Entries entries, const char *word)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < entries.count; i++) {
        const Entry *entry = &entries.items[i];
        if (strcmp(entry->name, name) == 0 || (strlen(name) == 2 && name[1] == entry->letter))
            return entry;
        consider_spelling(&suggestion, entry->name);
    }
    if (suggestion.best)
        set_error("unknown option %s (did you mean %s?)", name, suggestion.best);
    else
        set_error("unknown option %s", name);
    return NULL;
}

/* Takes the option at `*words` and its values, leaving `*words` at the last word used. Until the
 * first argument has come, a list takes one value only, so that `-i x.npy MODEL` works too. */
static bool take_option(Entries entries, char ***words, void *settings, bool after_argument)
{
    const Entry *entry = find_entry(entries, **words);
    if (!entry)
        return false;
    void *member = (char *)settings + entry->offset;
    const char *equals = strchr(**words, '=');
    if (entry->option->kind == OPTION_FLAG) {
        *(bool *)member = true;
        return !equals || fail("%s takes no value", entry->name);
    }
    const char *value = equals ? equals + 1 : *++*words;
    if (!value || !*value || (!equals && strncmp(value, "--", 2) == 0))
        return fail("%s needs a value: %s", entry->name, entry->value_name);
    if (!store_value(entry, value, member))
        return false;

    if (entry->option->kind == OPTION_LIST && after_argument && strstr(entry->value_name, "..."))
        while ((*words)[1] && !is_option((*words)[1]))
            strings_add(member, *++*words);
    return true;
}

bool parse_options(const Option *options, char **words, void *settings, Strings *arguments)
{
    Entries entries = flatten(options);
    bool ok = true, options_ended = false;
    for (; ok && *words; words++) {
        if (options_ended || !is_option(*words))
            strings_add(arguments, *words);
        else if (strcmp(*words, "--") == 0)
            options_ended = true;
        else
            ok = take_option(entries, &words, settings, arguments->count > 0);
    }
    free(entries.items);
    return ok;
}

void release_options(const Option *options, void *settings)
{
    Entries entries = flatten(options);
    for (size_t i = 0; i < entries.count; i++)
        if (entries.items[i].option->kind == OPTION_LIST)
            strings_release((Strings *)((char *)settings + entries.items[i].offset));
    free(entries.items);
}

/* ---- Help */

bool asks_for_help(char **words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            return true;
    return false;
}

static void print_option(const char *usage, const char *help)
{
    enum { HELP_COLUMN = 30, LINE_WIDTH = 100 };
    int column = printf("  %s%s", usage[1] == '-' ? "    " : "", usage);
    for (const char *word = help; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (word == help ? column + 2 > HELP_COLUMN : column + 1 + length > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        int gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        column += printf("%*s%.*s", gap, "", length, word);
        word += length;
    }
    putchar('\n');
}

void print_options(const Option *options)
{
    Entries entries = flatten(options);
    for (size_t i = 0; i < entries.count; i++)
        print_option(entries.items[i].option->usage, entries.items[i].option->help);
    print_option("-h, --help", "show this help");
    free(entries.items);
}

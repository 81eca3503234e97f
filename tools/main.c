/* The karat command: finds the subcommand, parses its options and runs it. */
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command.h"

static const Command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "tools/commands.def"
#undef COMMAND
};

ExitStatus exit_status(bool ok)
{
    if (!ok)
        report_error();
    return ok ? EXIT_OK : EXIT_ERROR;
}

static void print_overview(FILE *stream)
{
    fputs("Karat runs ONNX models on the CPU.\n\n"
          "usage: karat COMMAND [ARGUMENT...] [OPTION...]\n\ncommands:\n",
          stream);
    for (size_t i = 0; i < LENGTH(commands); i++)
        fprintf(stream, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`karat COMMAND --help` gives the options of one, and `karat --version` the version.\n"
          "Exit status: 0 success, 1 a comparison failed, 2 an error, 3 diff could not decide.\n",
          stream);
}

static void print_help(const Command *command)
{
    printf("usage: karat %s %s [OPTION...]\n\n%s\n", command->name, command->arguments,
           command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    printf("\noptions:\n");
    print_options(command->options);
}

static const Command *find_command(const char *name)
{
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < LENGTH(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        consider_spelling(&suggestion, commands[i]->name);
    }
    if (suggestion.best)
        set_error("there is no command \"%s\" (did you mean %s?)", name, suggestion.best);
    else
        set_error("there is no command \"%s\" (karat --help lists them)", name);
    return NULL;
}

static bool check_argument_count(const Command *command, Strings arguments)
{
    size_t least = 0, most = 0;
    for (const char *word = command->arguments; *word; word += strspn(word, " ")) {
        least += *word != '[';
        most++;
        word += strcspn(word, " ");
    }
    if (arguments.count < least)
        return fail("%s needs %s", command->name, command->arguments);
    if (arguments.count > most && !strstr(command->arguments, "..."))
        return fail("unexpected argument \"%s\": %s takes %s", arguments.items[most], command->name,
                    command->arguments);
    return true;
}

static ExitStatus run_subcommand(const Command *command, char **words)
{
    void *settings = allocate(1, command->settings_size);
    if (command->defaults)
        memcpy(settings, command->defaults, command->settings_size);

    Strings arguments = {0};
    ExitStatus status = EXIT_ERROR;
    if (parse_options(command->options, words, settings, &arguments) &&
        check_argument_count(command, arguments))
        status = command->run(settings, arguments);
    else
        notice("%s; see karat %s --help", last_error(), command->name);

    strings_release(&arguments);
    release_options(command->options, settings);
    free(settings);
    return status;
}

static ExitStatus dispatch(char **words)
{
    if (!words[0]) {
        print_overview(stderr);
        return EXIT_ERROR;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("karat %s\n", karat_version());
        return EXIT_OK;
    }
    bool help = strcmp(words[0], "help") == 0;
    if (help)
        words++;
    if (!words[0] || (words[0][0] == '-' && asks_for_help(words))) {
        print_overview(stdout);
        return EXIT_OK;
    }
    const Command *command = find_command(words[0]);
    if (!command)
        return exit_status(false);
    if (help || asks_for_help(words)) {
        print_help(command);
        return EXIT_OK;
    }
    return run_subcommand(command, words + 1);
}

int main(int argc, char **argv)
{
    /* Names in models are UTF-8 whatever the user's locale, and numbers keep their decimal point.
     */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* A write past the file size limit then fails like one to a full disk. */
    signal(SIGXFSZ, SIG_IGN);

    ExitStatus status = dispatch(argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout))
        status = exit_status(fail("cannot write to standard output: %s", strerror(errno)));
    return (int)status;
}

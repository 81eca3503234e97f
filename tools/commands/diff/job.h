/* What the parts of `karat diff` share: its settings, and the runs that it goes through. */
#ifndef KARAT_TOOLS_COMMANDS_DIFF_JOB_H
#define KARAT_TOOLS_COMMANDS_DIFF_JOB_H

#include "tools/command.h"
#include "tools/formats/name_map.h"
#include "tools/model/inputs.h"
#include "tools/model/session.h"
#include "tools/model/sets.h"
#include "tools/render/diff/report.h"

typedef struct {
    InputOptions inputs;
    int precision;
    double rtol, atol, tolerance;
    int task;
    Strings maps, decoding;
    const char *runner, *html, *extract;
    int iteration;
    bool brief, json;
    SessionOptions machine;
} Settings;

/* In the order of the option, which begins as karat_precision does. */
extern const char *const precision_names[];

typedef struct {
    const Settings *settings;
    const char *model_path;
    karat_session *session;
    bool is_fed;
    Strings fed; /* the names that the current run has been given */

    /* A *run* is one set of inputs, with their dump for it. */
    InputSets sets;
    Strings all_theirs;
    bool dump_for_each; /* all_theirs has one for each run; otherwise each holds all the runs */
    size_t run, run_count;
    Strings theirs; /* of the current run */
    TheirDump dump;
    karat_diff *diff;
    const karat_diff_report *report;
} Job;

bool has_tolerance(const Settings *settings);
int iteration_of(const Job *job);

/* Finds how many runs there are; and gives the session the inputs of the current one. */
bool plan_runs(Job *job, Strings theirs);
bool feed_run(Job *job);

/* Shows progress. `user` is the Job. */
void show_stage(void *user, const char *stage, size_t done, size_t total);

/* With no dump, a lower precision is emulated. */
ExitStatus study_precision(Job *job);

#endif

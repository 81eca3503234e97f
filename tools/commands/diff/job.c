#include "tools/commands/diff/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const precision_names[] = {NULL, "f64", "f32", "tf32", "f16", "bf16", "f16acc", "int8"};

bool has_tolerance(const Settings *settings)
{
    return !isnan(settings->rtol) || !isnan(settings->atol);
}

void show_stage(void *user, const char *stage, size_t done, size_t total)
{
    const Job *job = user;
    char *label = job->run_count > 1 && job->run < job->run_count
                      ? format_text("%s, input %zu of %zu", stage, job->run + 1, job->run_count)
                      : format_text("%s", stage);
    show_progress(done, total, label);
    free(label);
}

/* ---- The inputs */

static const char *saved_inputs(const Settings *settings)
{
    const Strings *files = &settings->inputs.files;
    return files->count == 1 && is_polygraphy_dump(files->items[0]) ? files->items[0] : NULL;
}

int iteration_of(const Job *job)
{
    return job->settings->iteration >= 0 ? job->settings->iteration : (int)job->run;
}

static bool feed_saved_inputs(Job *job, const char *path)
{
    TheirDump saved = {.iteration = iteration_of(job)};
    bool ok = read_dump(path, &saved);
    for (size_t i = 0; ok && i < saved.count; i++)
        ok = check(karat_session_set_input(job->session, saved.items[i].name,
                                           saved.items[i].tensor)) ||
             failed_in("%s", path);
    if (job->run == 0 && job->settings->iteration < 0 && saved.run_count > 1)
        job->run_count = saved.run_count;
    release_dump(&saved);
    return ok;
}

/* With no option, they come from the dump; and with no dump either, any will do. */
bool feed_run(Job *job)
{
    InputOptions chosen = job->settings->inputs;
    job->is_fed = chosen.files.count > 0 || chosen.random.given || job->all_theirs.count == 0;
    if (!job->is_fed)
        return true;
    if (saved_inputs(job->settings))
        return feed_saved_inputs(job, saved_inputs(job->settings));
    if (chosen.files.count == 0 && !chosen.random.given) {
        notice("no inputs were given: using --random 0");
        chosen.random.given = true;
    }
    if (job->sets.count > 0)
        chosen.files = job->sets.items[job->sets.count > 1 ? iteration_of(job) : 0];
    for (size_t i = 0; i < job->fed.count; i++)
        karat_session_set_input(job->session, job->fed.items[i], NULL);
    strings_release(&job->fed);
    job->fed = (Strings){0};
    Tensors inputs;
    bool ok = load_inputs(&chosen, karat_session_model(job->session), &inputs) &&
              feed_inputs(job->session, &inputs);
    for (size_t i = 0; ok && i < inputs.count; i++)
        strings_add(&job->fed, inputs.items[i].name);
    tensors_release(&inputs);
    return ok;
}

/* Several sets of inputs take a dump each, or a folder of as many dumps, or dumps with as many
 * runs.
 */
bool plan_runs(Job *job, Strings theirs)
{
    const Settings *settings = job->settings;
    job->run_count = 1;
    for (size_t i = 0; i < theirs.count; i++)
        strings_add(&job->all_theirs, theirs.items[i]);
    if (settings->inputs.files.count == 0 || saved_inputs(settings))
        return true;
    if (!sort_into_sets(settings->inputs.files, karat_session_model(job->session), &job->sets))
        return false;
    size_t count = job->sets.count;
    if (count == 1)
        return true;
    if (settings->iteration >= (int)count)
        return fail("--iteration: there are %zu sets of inputs, counted from 0", count);
    job->run_count = settings->iteration < 0 ? count : 1;

    Strings entries = {0};
    if (theirs.count == 1 && is_folder(theirs.items[0]) && list_folder(theirs.items[0], &entries) &&
        entries.count == count) {
        strings_release(&job->all_theirs);
        job->all_theirs = entries;
    } else {
        strings_release(&entries);
    }
    job->dump_for_each = job->all_theirs.count == count;
    return true;
}

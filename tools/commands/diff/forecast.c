/* karat diff with no dump: what a lower precision would cost, by emulating it. */
#include <math.h>
#include <string.h>

#include "tools/commands/diff/job.h"
#include "tools/render/diff/precision.h"

typedef struct {
    karat_precision_report *losses; /* on the first input that overflows, or else the first */
    karat_advice *advice;
    const karat_advice_report *advised;
} Forecast;

static bool add_losses(Job *job, Forecast *forecast)
{
    int precision = job->settings->precision;
    karat_precision_report *losses = NULL;
    if (precision > KARAT_PRECISION_BF16 || (forecast->losses && forecast->losses->first_overflow))
        return true;
    if (!check_low_precision(job->session, precision, &losses))
        return false;
    bool is_graver = !forecast->losses || losses->first_overflow;
    karat_precision_report_free(is_graver ? forecast->losses : losses);
    forecast->losses = is_graver ? losses : forecast->losses;
    return true;
}

static bool make_forecast(Job *job, Forecast *forecast)
{
    const Settings *settings = job->settings;
    const char *precision = precision_names[settings->precision];
    bool is_half =
        settings->precision == KARAT_PRECISION_F16 || settings->precision == KARAT_PRECISION_BF16;
    if (strcmp(precision, "f16acc") == 0)
        return fail("f16acc cannot be emulated: give a dump to judge in it");
    if (settings->html || settings->extract)
        return fail("--html and --extract need a dump here");
    if (!is_half && (has_tolerance(settings) || !isnan(settings->tolerance)))
        return fail("with no dump, a tolerance goes with --precision f16 or bf16");
    if (settings->precision != KARAT_PRECISION_TF32 &&
        !(check(karat_advice_create(job->session, precision, &forecast->advice)) &&
          check(karat_advice_set_tolerance(forecast->advice,
                                           isnan(settings->tolerance) ? 0.01 : settings->tolerance,
                                           fmax(settings->rtol, 0), fmax(settings->atol, 0)))))
        return false;
    for (; job->run < job->run_count; job->run++) {
        show_stage(job, "measuring the layers", job->run, job->run_count);
        if (!feed_run(job) || !add_losses(job, forecast) ||
            (forecast->advice && !check(karat_advice_add(forecast->advice))))
            return false;
    }
    if (forecast->advice)
        karat_advice_watch(forecast->advice, show_stage, job);
    return !forecast->advice || check(karat_advice_run(forecast->advice, &forecast->advised));
}

static void print_forecast(const Job *job, const Forecast *forecast)
{
    const karat_precision_report *losses = forecast->losses;
    if (!job->settings->json) {
        printf("%s%s", forecast->advised ? forecast->advised->text : "",
               losses ? losses->text : "");
        return;
    }
    json_t *study =
        with_precision_report(json_pack("{sn s[]}", "first_overflow", "losses"), losses);
    print_json(json_pack(
        "{ss sO ss sO so}", "verdict", losses && losses->first_overflow ? "bug" : "rounding",
        "first_fault", json_object_get(study, "first_overflow"), "precision",
        precision_names[job->settings->precision], "tensors", json_object_get(study, "losses"),
        losses ? "keep" : "costs", advice_json(forecast->advised)));
    json_decref(study);
}

/* An overflow counts as a bug. */
ExitStatus study_precision(Job *job)
{
    Forecast forecast = {0};
    bool ok = make_forecast(job, &forecast);
    end_progress();
    if (ok)
        print_forecast(job, &forecast);
    bool overflows = forecast.losses && forecast.losses->first_overflow;
    karat_precision_report_free(forecast.losses);
    karat_advice_free(forecast.advice);
    return !ok ? exit_status(false) : overflows ? EXIT_DIFFERENT : EXIT_OK;
}

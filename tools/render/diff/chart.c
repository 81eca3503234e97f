/* Error by depth, as SVG with a logarithmic scale. */
#include <math.h>

#include "tools/render/diff/figures.h"

enum { WIDTH = 1100, HEIGHT = 360, LEFT = 56, RIGHT = 12, TOP = 12, BOTTOM = 44, MOST_TICKS = 10 };

/* The scale never reaches further, in powers of ten: errors beyond lie on its edge. */
enum { LOWEST_DECADE = -17, HIGHEST_DECADE = 3 };

typedef struct {
    FILE *page;
    const karat_diff *diff;
    size_t count;
    int low, high; /* powers of ten */
} Chart;

static double x_of(const Chart *chart, double index)
{
    return LEFT + (WIDTH - LEFT - RIGHT) * (index + 0.5) / (double)chart->count;
}

static double y_of(const Chart *chart, double error)
{
    double share = (log10(error) - chart->low) / (chart->high - chart->low);
    return HEIGHT - BOTTOM - (HEIGHT - TOP - BOTTOM) * fmin(fmax(share, 0), 1);
}

static void choose_scale(Chart *chart)
{
    double low = HIGHEST_DECADE - 1, high = LOWEST_DECADE;
    for (size_t i = 0; i < chart->count; i++) {
        const karat_diff_tensor_info *info = karat_diff_tensor(chart->diff, i);
        double shown[] = {info->relative_error, info->local_error, info->resolution};
        for (size_t k = 0; k < sizeof shown / sizeof *shown; k++) {
            low = shown[k] > 0 ? fmin(low, log10(shown[k])) : low;
            high = shown[k] > 0 && isfinite(shown[k]) ? fmax(high, log10(shown[k])) : high;
        }
    }
    chart->low = (int)fmax(floor(fmin(low, high)) - 1, LOWEST_DECADE);
    chart->high = (int)fmin(fmax(ceil(high), chart->low + 2), HIGHEST_DECADE);
}

static void write_axes(const Chart *chart)
{
    for (int decade = chart->low; decade <= chart->high; decade++) {
        double y = y_of(chart, pow(10, decade));
        fprintf(chart->page, "<path class=grid d='M%d %.1fH%d'/>", LEFT, y, WIDTH - RIGHT);
        fprintf(chart->page, "<text x=%d y=%.1f text-anchor=end>", LEFT - 6, y + 4);
        if (decade == chart->low)
            fputs("0</text>\n", chart->page);
        else
            fprintf(chart->page, "1e%d</text>\n", decade);
    }
    size_t step = 1;
    for (int turn = 0; chart->count / step > MOST_TICKS; turn++)
        step = turn % 3 == 1 ? step / 2 * 5 : step * 2; /* 1, 2, 5, 10 */
    for (size_t number = step; number <= chart->count; number += step)
        fprintf(chart->page, "<text x=%.1f y=%d text-anchor=middle>%zu</text>\n",
                x_of(chart, (double)number - 1), HEIGHT - BOTTOM + 18, number);
    fprintf(chart->page, "<text x=%d y=%d text-anchor=middle>tensor, in graph order</text>\n",
            (LEFT + WIDTH) / 2, HEIGHT - 6);
}

static void write_band(const Chart *chart)
{
    fprintf(chart->page, "<path class=band d='M%d %d", LEFT, HEIGHT - BOTTOM);
    for (size_t i = 0; i < chart->count; i++)
        fprintf(chart->page, "V%.1fH%.1f",
                y_of(chart, karat_diff_tensor(chart->diff, i)->resolution),
                x_of(chart, (double)i + 0.5));
    fprintf(chart->page, "V%dZ'/>\n", HEIGHT - BOTTOM);
}

static void write_accumulated(const Chart *chart)
{
    fputs("<path class=accumulated d='", chart->page);
    bool joined = false;
    for (size_t i = 0; i < chart->count; i++) {
        double error = karat_diff_tensor(chart->diff, i)->relative_error;
        if (!isnan(error))
            fprintf(chart->page, "%c%.1f %.1fh0", joined ? 'L' : 'M', x_of(chart, (double)i),
                    y_of(chart, error));
        joined = !isnan(error);
    }
    fputs("'/>\n", chart->page);
}

static void write_point(const Chart *chart, size_t index)
{
    const karat_diff_tensor_info *info = karat_diff_tensor(chart->diff, index);
    if (info->verdict == KARAT_VERDICT_SKIPPED)
        return;
    double error = isinf(info->score) ? INFINITY : info->local_error;
    fprintf(chart->page, "<a href='#t%zu'><circle class=%s cx=%.1f cy=%.1f r=%d><title>", index + 1,
            karat_verdict_name(info->verdict), x_of(chart, (double)index), y_of(chart, error),
            info->verdict == KARAT_VERDICT_BUG ? 6 : 3);
    write_escaped(chart->page, info->name);
    fprintf(chart->page, ": local error %.2g, score %.3g</title></circle></a>\n", error,
            info->score);
}

void write_chart(FILE *page, const karat_diff *diff, const karat_diff_report *report)
{
    Chart chart = {.page = page, .diff = diff, .count = report->tensor_count};
    choose_scale(&chart);
    fprintf(page, "<svg id=chart viewBox='0 0 %d %d' role=img aria-label='Error by depth'>\n",
            WIDTH, HEIGHT);
    write_band(&chart);
    write_axes(&chart);
    write_accumulated(&chart);
    for (size_t i = 0; i < chart.count; i++)
        write_point(&chart, i);
    fputs("</svg>\n", page);
}

/* Charts over time, and of distributions. Each needs its part of the outcome not to be empty. */
#include <math.h>

#include "sim/report/html.h"

enum { WIDTH = 500, HEIGHT = 270, LEFT = 72, RIGHT = 24, TOP = 18, BOTTOM = 44, TICKS = 5, POINTS = 200, BINS = 50 };

struct axis {
    enum sim_unit unit;
    double max;
    double step;
};

struct plot {
    struct buffer *out;
    struct axis x, y;
};

/* From 0, in round steps of the unit that its labels will have. */
static struct axis axis_to(enum sim_unit unit, double max)
{
    double base = unit == SIM_MS && max >= 300000 ? 60000 : 1;
    while ((unit == SIM_BYTES || unit == SIM_BYTES_A_SECOND) && max >= 1024 * base)
        base *= 1024;
    double wanted = fmax(max / base / TICKS, base > 1 ? 0 : 1), power = pow(10, floor(log10(wanted)));
    double step = base * power * (wanted <= power ? 1 : wanted <= 2 * power ? 2 : wanted <= 5 * power ? 5 : 10);
    return (struct axis){unit, fmax(max, step), step};
}

static double x_of(const struct plot *plot, double value)
{
    return LEFT + (WIDTH - LEFT - RIGHT) * value / plot->x.max;
}

static double y_of(const struct plot *plot, double value)
{
    return HEIGHT - BOTTOM - (HEIGHT - BOTTOM - TOP) * value / plot->y.max;
}

static struct sim_text tick_label(const struct axis *axis, double value)
{
    return sim_format(value == 0 ? SIM_COUNT : axis->unit, value);
}

static struct plot plot_begin(struct buffer *out, const char *title, struct axis x, struct axis y, const char *x_title)
{
    y.max = y.step * ceil(y.max / y.step);
    struct plot plot = {out, x, y};
    html_put(out, "<figure><h3>%s</h3><svg viewBox='0 0 %d %d' role='img' aria-label='%s'>", title, WIDTH, HEIGHT,
             title);
    for (int i = 0; i * y.step <= y.max * 1.001; i++)
        html_put(out, "<path class='grid' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>", LEFT,
                 y_of(&plot, i * y.step), WIDTH - RIGHT, LEFT - 8, y_of(&plot, i * y.step) + 4,
                 tick_label(&y, i * y.step).text);
    for (int i = 0; i * x.step <= x.max * 1.001; i++)
        html_put(out, "<path class='grid' d='M%.1f %dv5'/><text x='%.1f' y='%d' text-anchor='middle'>%s</text>",
                 x_of(&plot, i * x.step), HEIGHT - BOTTOM, x_of(&plot, i * x.step), HEIGHT - BOTTOM + 19,
                 tick_label(&x, i * x.step).text);
    html_put(out, "<text x='%d' y='%d' text-anchor='middle'>%s</text>", (LEFT + WIDTH - RIGHT) / 2, HEIGHT - 5,
             x_title);
    return plot;
}

static void plot_end(const struct plot *plot, const char *caption)
{
    html_put(plot->out, "</svg><figcaption>%s</figcaption></figure>\n", caption);
}

struct point {
    double x, y;
};

typedef struct point series(const struct sim_outcome *outcome, size_t index);

static double series_max(const struct sim_outcome *outcome, series *point_at, size_t count)
{
    double max = 0;
    for (size_t i = 0; i < count; i++)
        max = fmax(max, point_at(outcome, i).y);
    return max;
}

static void plot_points(const struct plot *plot, const struct sim_outcome *outcome, series *point_at, size_t count)
{
    for (size_t i = 0; i < count; i++)
        html_put(plot->out, "%.1f,%.1f ", x_of(plot, point_at(outcome, i).x), y_of(plot, point_at(outcome, i).y));
}

static void plot_line(const struct plot *plot, const char *class, const struct sim_outcome *outcome, series *point_at,
                      size_t count)
{
    html_put(plot->out, "<polyline class='%s' points='", class);
    plot_points(plot, outcome, point_at, count);
    html_put(plot->out, "'/>");
}

/* A line, with the area under it tinted. */
static void plot_area(const struct plot *plot, const struct sim_outcome *outcome, series *point_at, size_t count)
{
    html_put(plot->out, "<polygon class='area' points='%.1f,%.1f ", x_of(plot, point_at(outcome, 0).x), y_of(plot, 0));
    plot_points(plot, outcome, point_at, count);
    html_put(plot->out, "%.1f,%.1f'/>", x_of(plot, point_at(outcome, count - 1).x), y_of(plot, 0));
    plot_line(plot, "line", outcome, point_at, count);
}

static struct plot plot_over_time(struct buffer *out, const char *title, const struct sim_outcome *outcome,
                                  enum sim_unit unit, series *highest)
{
    size_t count = outcome->samples.count;
    struct plot plot = plot_begin(out, title, axis_to(SIM_MS, (double)outcome->samples.items[count - 1].at_ms),
                                  axis_to(unit, series_max(outcome, highest, count)), "virtual time");
    double end = x_of(&plot, (double)outcome->plan.duration_ms);
    if (end < WIDTH - RIGHT - 4)
        html_put(out, "<path class='mark' d='M%.1f %dV%d'/><text x='%.1f' y='%d' text-anchor='%s'>workload ends</text>",
                 end, TOP - 2, HEIGHT - BOTTOM, end, TOP - 6, 2 * end > WIDTH ? "end" : "start");
    return plot;
}

static struct point owed_at(const struct sim_outcome *outcome, size_t i)
{
    return (struct point){(double)outcome->samples.items[i].at_ms, (double)outcome->samples.items[i].owed};
}

static struct point held_at(const struct sim_outcome *outcome, size_t i)
{
    return (struct point){(double)outcome->samples.items[i].at_ms, (double)outcome->samples.items[i].held};
}

static void chart_delivery(struct buffer *out, const struct sim_outcome *outcome)
{
    struct plot plot = plot_over_time(out, "Delivery over time", outcome, SIM_COUNT, owed_at);
    plot_area(&plot, outcome, held_at, outcome->samples.count);
    plot_line(&plot, "line owed", outcome, owed_at, outcome->samples.count);
    plot_end(&plot,
             "Events that honest members <b class='held'>hold</b>, against what they are <b class='owed'>owed</b>: "
             "every event so far, to each member of its topic.");
}

static struct point backlog_at(const struct sim_outcome *outcome, size_t i)
{
    return (struct point){held_at(outcome, i).x, owed_at(outcome, i).y - held_at(outcome, i).y};
}

static void chart_backlog(struct buffer *out, const struct sim_outcome *outcome)
{
    struct plot plot = plot_over_time(out, "Deliveries outstanding", outcome, SIM_COUNT, backlog_at);
    plot_area(&plot, outcome, backlog_at, outcome->samples.count);
    plot_end(&plot, "The gap between owed and held. Splits, failures and newcomers open it; repair and sync close it.");
}

/* Over the last few samples, since the newest two can be moments apart. */
static struct point rate_at(const struct sim_outcome *outcome, size_t i)
{
    const struct sim_sample *before = &outcome->samples.items[i < 2 ? 0 : i - 2], *now = before + 2;
    double node_seconds = (double)(now->at_ms - before->at_ms) / 1000 * (double)outcome->plan.nodes;
    return (struct point){held_at(outcome, i).x,
                          node_seconds > 0 ? (double)(now->bytes - before->bytes) / node_seconds : 0};
}

static void chart_traffic(struct buffer *out, const struct sim_outcome *outcome)
{
    struct plot plot = plot_over_time(out, "Traffic", outcome, SIM_BYTES_A_SECOND, rate_at);
    plot_area(&plot, outcome, rate_at, outcome->samples.count);
    plot_end(&plot, "What the mean node sends: events, signatures, upkeep, handshakes and TCP/IP headers.");
}

static double latency_within(const struct sim_outcome *outcome, double share)
{
    return outcome->latencies_ms.items[(size_t)(share * (double)(outcome->latencies_ms.count - 1))];
}

static void chart_latency(struct buffer *out, const struct sim_outcome *outcome)
{
    double bin_ms = ceil((latency_within(outcome, 0.99) * 1.15 + 1) / BINS), shares[BINS] = {0}, highest = 0;
    for (size_t i = 0; i < outcome->latencies_ms.count; i++) {
        size_t bin = (size_t)(outcome->latencies_ms.items[i] / bin_ms);
        if (bin < BINS)
            highest = fmax(highest, shares[bin] += 100.0 / (double)outcome->latencies_ms.count);
    }
    struct plot plot = plot_begin(out, "Latency distribution", axis_to(SIM_MS, bin_ms * BINS),
                                  axis_to(SIM_PERCENT, fmin(highest, 100)), "from publishing to a member&#39;s disk");
    for (int bin = 0; bin < BINS; bin++)
        html_put(out,
                 "<rect class='bar' x='%.1f' y='%.1f' width='%.1f' height='%.1f'><title>from %s: %.1f%%</title></rect>",
                 x_of(&plot, bin * bin_ms), y_of(&plot, shares[bin]), x_of(&plot, bin_ms) - LEFT - 1,
                 y_of(&plot, 0) - y_of(&plot, shares[bin]), sim_format(SIM_MS, bin * bin_ms).text, shares[bin]);
    plot_end(&plot, "The share of deliveries that took each time. The axis ends a little past the 99th percentile.");
}

static struct point share_at(const struct sim_outcome *outcome, size_t i)
{
    double share = (double)i / (POINTS - 1);
    return (struct point){latency_within(outcome, share), 100 * share};
}

static void chart_latency_shares(struct buffer *out, const struct sim_outcome *outcome)
{
    struct plot plot = plot_begin(out, "Delivered within", axis_to(SIM_MS, latency_within(outcome, 1)),
                                  axis_to(SIM_PERCENT, 100), "from publishing to a member&#39;s disk");
    plot_area(&plot, outcome, share_at, POINTS);
    plot_end(&plot, "The share of deliveries done by each time, out to the slowest.");
}

static struct point load_at(const struct sim_outcome *outcome, size_t i)
{
    size_t rank = i * (outcome->loads.count - 1) / (POINTS - 1);
    return (struct point){(double)rank + 1, (double)outcome->loads.items[rank]};
}

static void chart_load(struct buffer *out, const struct sim_outcome *outcome)
{
    double mean = 0;
    for (size_t i = 0; i < outcome->loads.count; i++)
        mean += (double)outcome->loads.items[i] / (double)outcome->loads.count;
    struct plot plot = plot_begin(out, "Load per node", axis_to(SIM_COUNT, (double)outcome->loads.count),
                                  axis_to(SIM_COUNT, (double)outcome->loads.items[0]), "nodes, busiest first");
    plot_area(&plot, outcome, load_at, POINTS);
    html_put(out, "<path class='mark' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>mean %s</text>", LEFT,
             y_of(&plot, mean), WIDTH - RIGHT, WIDTH - RIGHT, y_of(&plot, mean) - 6, sim_format(SIM_COUNT, mean).text);
    plot_end(&plot, "Messages that each node sent, from its first start.");
}

void charts_put(struct buffer *out, const struct sim_outcome *outcome)
{
    if (outcome->plan.story != SIM_NO_STORY)
        return;
    html_put(out, "<h2>The run</h2><section>");
    if (outcome->latencies_ms.count > 0) {
        chart_delivery(out, outcome);
        chart_backlog(out, outcome);
        chart_latency(out, outcome);
        chart_latency_shares(out, outcome);
    }
    chart_traffic(out, outcome);
    chart_load(out, outcome);
    if (outcome->tree.count > 1)
        chart_tree(out, outcome);
    html_put(out, "</section>\n");
}

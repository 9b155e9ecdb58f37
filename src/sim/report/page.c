#include <string.h>

#include "sim/report/html.h"

static const char style[] =
    ":root{color-scheme:light dark;--page:#f6f7f4;--card:#fff;--ink:#1d2521;--soft:#5c6861;--rule:#e1e6e0;"
    "--held:#1d7a55;--owed:#b4610a;--blue:#3571c9;--bad:#c2362c}"
    "@media(prefers-color-scheme:dark){:root{--page:#131816;--card:#1b221f;--ink:#e5ebe7;--soft:#9caaa2;"
    "--rule:#2d3732;--held:#56c596;--owed:#f0a850;--blue:#7cb0f7;--bad:#f5857b}}"
    "*{box-sizing:border-box}"
    "body{margin:0 auto;padding:2rem 1rem 3rem;max-width:70rem;background:var(--page);color:var(--ink);"
    "font:15px/1.5 system-ui,sans-serif}"
    "h1{font-size:1.7rem;line-height:1.25;margin:0 0 .5rem}h2{font-size:1.15rem;margin:2.2rem 0 .7rem}"
    "h3{font-size:1rem;margin:0 0 .4rem}"
    "code{display:block;color:var(--soft);overflow-wrap:anywhere;font-size:.9rem}"
    "section{display:grid;gap:1rem;grid-template-columns:repeat(auto-fill,minmax(min(26rem,100%),1fr))}"
    ".headlines{grid-template-columns:repeat(auto-fit,minmax(9.5rem,1fr));margin-top:1.4rem}"
    "section>*,.card{margin:0;padding:1rem;background:var(--card);border:1px solid var(--rule);border-radius:10px}"
    ".headlines strong{display:block;font-size:1.6rem;line-height:1.3}"
    ".headlines span,figcaption,footer,small{color:var(--soft);font-size:.87rem}footer{margin-top:2rem}"
    "table{width:100%;border-collapse:collapse}td{padding:.35rem 0;vertical-align:top}"
    "tr+tr td{border-top:1px solid var(--rule)}"
    "td:last-child{text-align:right;white-space:nowrap;padding-left:1rem;font-variant-numeric:tabular-nums}"
    "svg{display:block;width:100%;margin-bottom:.4rem}text{fill:var(--soft);font-size:12px}"
    ".tree{grid-column:1/-1}.tree svg{max-width:46rem;margin:0 auto .6rem}"
    ".held{color:var(--held)}.owed{color:var(--owed)}.undiallable{color:var(--blue)}.bad{color:var(--bad)}"
    ".grid{fill:none;stroke:var(--rule)}.mark{stroke:var(--soft);stroke-dasharray:3 3}"
    ".line{fill:none;stroke:var(--held);stroke-width:2;stroke-linejoin:round}"
    ".line.owed{stroke:var(--owed);stroke-dasharray:4 4}.area{fill:var(--held);opacity:.13}.bar{fill:var(--held)}"
    ".edge{fill:none;stroke:var(--soft);opacity:.55}.dots{stroke:currentColor;stroke-linecap:round}"
    ".root{fill:var(--card);stroke:var(--ink);stroke-width:3}";

static void put_headlines(struct buffer *out, const struct sim_outcome *outcome)
{
    static const char *const headlines[][2] = {
        {"coverage_percent", "of events delivered"},
        {"latency_p50_ms", "median latency"},
        {"latency_p99_ms", "99th percentile"},
        {"copies", "copies of each seal"},
        {"lookup_success_percent", "of look-ups succeed"},
        {"mean_bytes_per_s", "sent by the mean node"},
    };
    html_put(out, "<section class='headlines'>");
    for (size_t i = 0; i < sizeof headlines / sizeof *headlines; i++)
        for (const struct sim_figure *figure = outcome->figures.items;
             figure < outcome->figures.items + outcome->figures.count; figure++)
            if (strcmp(figure->key, headlines[i][0]) == 0)
                html_put(out, "<div><strong>%s</strong><span>%s</span></div>",
                         sim_format(figure->unit, figure->value).text, headlines[i][1]);
    html_put(out, "</section>\n");
}

static void put_verdicts(struct buffer *out, const struct sim_outcome *outcome)
{
    html_put(out, "<h2>Promises</h2><div class='card'><table>");
    for (const struct sim_verdict *verdict = outcome->verdicts; verdict < outcome->verdicts + SIM_PROMISE_COUNT;
         verdict++) {
        struct sim_text checks = sim_format(SIM_COUNT, (double)verdict->checks);
        html_put(out, "<tr><td>%s", verdict->claim);
        if (verdict->breaches > 0) {
            html_put(out, "<br><small>");
            html_put_text(out, verdict->first_breach);
            html_put(out, "</small><td><b class='bad'>broken</b> in %s of %s",
                     sim_format(SIM_COUNT, (double)verdict->breaches).text, checks.text);
        } else if (verdict->checks > 0) {
            html_put(out, "<td><b class='held'>held</b> in %s checks", checks.text);
        } else {
            html_put(out, "<td>not exercised");
        }
    }
    html_put(out, "</table></div>\n");
}

static void put_figures(struct buffer *out, const struct sim_outcome *outcome)
{
    const struct sim_figure *figures = outcome->figures.items;
    html_put(out, "<h2>Figures</h2><section>");
    for (size_t i = 0; i < outcome->figures.count;) {
        const char *group = figures[i].group;
        html_put(out, "<div><h3>%s</h3><table>", group);
        for (; i < outcome->figures.count && strcmp(figures[i].group, group) == 0; i++)
            html_put(out, "<tr><td>%s<td>%s", figures[i].label, sim_format(figures[i].unit, figures[i].value).text);
        html_put(out, "</table></div>");
    }
    html_put(out, "</section>\n");
}

void sim_write_report(struct buffer *out, const struct sim_outcome *outcome, const char *command)
{
    bool broken = sim_first_broken(outcome) != NULL;
    struct sim_text nodes = sim_format(SIM_COUNT, (double)outcome->plan.nodes);
    html_put(out,
             "<!doctype html>\n<html lang='en'><meta charset='utf-8'>"
             "<meta name='viewport' content='width=device-width,initial-scale=1'>"
             "<title>alder sim: %s nodes, seed %llu</title><style>%s</style>\n",
             nodes.text, (unsigned long long)outcome->plan.seed, style);
    html_put(out, "<h1>%s simulated alder %s: <span class='%s'>%s</span></h1><code>", nodes.text,
             outcome->plan.nodes == 1 ? "node" : "nodes", broken ? "bad" : "held",
             broken ? "a promise was broken" : "no promise was broken");
    html_put_text(out, command);
    html_put(out, "</code>");
    put_headlines(out, outcome);
    put_verdicts(out, outcome);
    charts_put(out, outcome);
    put_figures(out, outcome);
    html_put(out, "<footer>%s</footer></html>\n", sim_caveat);
}

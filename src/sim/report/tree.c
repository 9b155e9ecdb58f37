/* The broadcast tree, drawn as rings: each hop from the root is one ring further out, and each branch gets an angle in
 * proportion to its leaves. */
#include <math.h>
#include <stdlib.h>

#include "sim/report/html.h"

enum { RADIUS = 380, MARGIN = 16 };

#define CURVE_TURN_MAX 0.6 /* In radians. A wider edge follows its ring, since a curve would cut across others. */

struct place {
    double leaves;
    double next_angle; /* Where its next child's share starts. */
    double angle, radius;
};

static void lay_out(struct place *places, const struct sim_branch *branches, size_t count, double ring)
{
    for (size_t i = count; i-- > 0;) {
        places[i].leaves = fmax(places[i].leaves, 1);
        if (i > 0)
            places[branches[i].parent].leaves += places[i].leaves;
    }
    for (size_t i = 1; i < count; i++) {
        struct place *parent = &places[branches[i].parent];
        double share = 2 * M_PI * places[i].leaves / places[0].leaves;
        places[i].next_angle = parent->next_angle;
        places[i].angle = parent->next_angle + share / 2;
        places[i].radius = ring * branches[i].depth;
        parent->next_angle += share;
    }
}

static void put_point(struct buffer *out, char command, double angle, double radius)
{
    html_put(out, "%c%.1f %.1f", command, radius * sin(angle), -radius * cos(angle));
}

static void draw_edges(struct buffer *out, const struct place *places, const struct sim_outcome *outcome, double dot)
{
    html_put(out, "<path class='edge' stroke-width='%.2f' d='", dot / 3);
    for (size_t i = 1; i < outcome->tree.count; i++) {
        const struct place *from = &places[outcome->tree.items[i].parent], *to = &places[i];
        double between = (from->radius + to->radius) / 2;
        put_point(out, 'M', from->angle, from->radius);
        double turn = to->angle - from->angle;
        if (from != places && fabs(turn) > CURVE_TURN_MAX) {
            put_point(out, 'L', from->angle, between);
            html_put(out, "A%.1f %.1f 0 %d %d", between, between, fabs(turn) > M_PI, turn > 0);
            put_point(out, ' ', to->angle, between);
            put_point(out, 'L', to->angle, to->radius);
            continue;
        }
        put_point(out, 'C', from == places ? to->angle : from->angle, between);
        put_point(out, ' ', to->angle, between);
        put_point(out, ' ', to->angle, to->radius);
    }
    html_put(out, "'/>");
}

/* The dots of one kind are one path, which keeps a page of ten thousand light. */
static void draw_dots(struct buffer *out, const struct place *places, const struct sim_outcome *outcome, double dot)
{
    static const char *const classes[] = {"held", "undiallable", "bad"};
    for (int kind = 0; kind < 3; kind++) {
        html_put(out, "<path class='dots %s' stroke-width='%.1f' d='", classes[kind], 2 * dot);
        for (size_t i = 0; i < outcome->tree.count; i++) {
            const struct sim_branch *branch = &outcome->tree.items[i];
            if (kind != (!branch->honest ? 2 : !branch->diallable))
                continue;
            put_point(out, 'M', places[i].angle, places[i].radius);
            html_put(out, "h0");
        }
        html_put(out, "'/>");
    }
    html_put(out, "<circle class='root' r='8'/>");
}

void chart_tree(struct buffer *out, const struct sim_outcome *outcome)
{
    size_t count = outcome->tree.count;
    struct place *places = calloc(count, sizeof *places);
    if (places == NULL) {
        out->failed = true;
        return;
    }
    uint32_t depth = outcome->tree.items[count - 1].depth;
    double ring = RADIUS / fmax(depth, 1), dot = fmin(fmax(60 / sqrt((double)count), 1.1), 6);
    lay_out(places, outcome->tree.items, count, ring);
    html_put(out,
             "<figure class='tree'><h3>Broadcast tree</h3><svg viewBox='%d %d %d %d' role='img' "
             "aria-label='Broadcast tree'>",
             -RADIUS - MARGIN, -RADIUS - MARGIN, 2 * (RADIUS + MARGIN), 2 * (RADIUS + MARGIN));
    for (uint32_t hop = 1; hop <= depth; hop++)
        html_put(out, "<circle class='grid' r='%.1f'/>", ring * hop);
    draw_edges(out, places, outcome, dot);
    draw_dots(out, places, outcome, dot);
    html_put(out,
             "</svg><figcaption>At the end, a push from the first topic&#39;s owner, in the middle, reaches %s other "
             "members in at most %u hops, one ring each. Members are <b class='held'>diallable</b>, "
             "<b class='undiallable'>undiallable</b> or <b class='bad'>misbehaving</b>.</figcaption></figure>\n",
             sim_format(SIM_COUNT, (double)count - 1).text, depth);
    free(places);
}

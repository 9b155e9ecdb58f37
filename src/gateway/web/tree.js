// Events as a drawn tree: one line of text each, beside the lines that join them to their parents.
/** @import { Layout } from "./row.js" */
/** @import { TopicEvent } from "./types.js" */
import { h, svg } from "./dom.js";
import { clock, summary } from "./format.js";
import { icon } from "./icons.js";
import { layOut } from "./lanes.js";
import { people } from "./people.js";
import { badges } from "./row.js";
import { personName } from "./widgets.js";

// In sixteenths of a rem, so that the drawing scales with the text. events.css gives a row the same height.
const ROW = 34;
const LANE = 18;
const MARGIN = 26;
const DOT = 4.5;
/** Lanes move closer together rather than take more of the width than this. */
const WIDTH_SHARE_MAX = 0.22;

const rem = (/** @type {number} */ units) => `${units / 16}rem`;
const middleOf = (/** @type {number} */ row) => (row + 0.5) * ROW;

/** Down the parent's lane, then round a corner into the child's. @param {number[]} from @param {number[]} to */
function edgePath([fromX, fromY], [toX, toY]) {
  const corner = Math.sign(toX - fromX) * Math.min(12, Math.abs(toX - fromX));
  return `M${fromX} ${fromY}V${toY - Math.abs(corner)}q0 ${Math.abs(corner)} ${corner} ${Math.abs(corner)}H${toX}`;
}

function backdrop(/** @type {TopicEvent[]} */ events, /** @type {HTMLElement} */ list) {
  const spots = layOut(events);
  const lastLane = Math.max(0, ...spots.map(({ lane }) => lane));
  const step = Math.min(LANE, (list.clientWidth * WIDTH_SHARE_MAX) / (lastLane + 1));
  const pointOf = (/** @type {number} */ row) => [MARGIN + spots[row].lane * step, middleOf(row)];
  const edges = [];
  const dots = [];
  for (const [row, event] of events.entries()) {
    const [x, y] = pointOf(row);
    const { parentRow } = spots[row];
    const state = event.withdrawn ? " withdrawn" : "";
    if (parentRow !== undefined) {
      const ends = { "data-parent": event.parent ?? "", "data-child": event.cid };
      edges.push(svg("path", { class: `edge${state}`, d: edgePath(pointOf(parentRow), [x, y]), ...ends }));
    } else if (event.parent) {
      edges.push(svg("path", { class: "edge distant", d: `M${x} ${y}v${-ROW / 2}` }));
    }
    dots.push(svg("circle", { class: `dot${state}`, "data-tone": people.toneOf(event.author), cx: x, cy: y, r: DOT }));
  }
  const [width, height] = [MARGIN + lastLane * step + LANE, events.length * ROW];
  list.style.setProperty("--graph-width", rem(width));
  const frame = { class: "graph", width: rem(width), height: rem(height), viewBox: `0 0 ${width} ${height}` };
  return svg("svg", { ...frame, "aria-hidden": "true" }, ...edges, ...dots);
}

/** @type {Layout} */
export const tree = {
  name: "tree",
  backdrop,
  row(row) {
    const { event, answers, original } = row;
    // Where the rules choose the parent, the lines do not show what a reply answers.
    const aside = answers && answers !== event.parent;
    const line = h(
      "div",
      { class: "line", "data-action": "inspect" },
      personName(event.author),
      aside &&
        h(
          "span",
          { class: "badge", "data-action": "original" },
          icon("reply"),
          original ? personName(original.author) : "Reply",
        ),
      h("bdi", { class: event.text ? "text" : "text absent" }, summary(event)),
      ...badges(row),
      h("time", { datetime: event.created }, clock(event.created)),
    );
    return h("li", {}, line);
  },
};

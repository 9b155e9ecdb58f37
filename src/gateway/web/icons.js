// Line icons on a grid of 20.
import { svg } from "./dom.js";

const PATHS = {
  back: "M12 4l-6 6 6 6",
  check: "M4 10.5l4 4 8-9",
  clip: "M15.5 9.5l-5.6 5.6a3.5 3.5 0 01-5-5l6-6a2.4 2.4 0 013.4 3.4l-5.9 5.9a1.2 1.2 0 01-1.7-1.7l5.3-5.2",
  close: "M5 5l10 10M15 5L5 15",
  copy: "M7.5 7.5h9v9h-9zM12.5 4.5v-1h-9v9h1",
  down: "M10 4v12M5 11l5 5 5-5",
  fork: "M6 3v14M6 13c0-4 8-2 8-7V3",
  group:
    "M7.5 9a2.75 2.75 0 100-5.5A2.75 2.75 0 007.5 9zM2 16.5c.5-6 10.5-6 11 0M13 3.8a2.7 2.7 0 010 5M15 12.3c1.8.6 2.8 2 3 4.2",
  hash: "M8.5 3.5l-2 13M13.5 3.5l-2 13M4 7.5h13M3 12.5h13",
  info: "M10 17.5a7.5 7.5 0 100-15 7.5 7.5 0 000 15zM10 9.5v4M10 6.5v.01",
  lock: "M4.5 9h11v8h-11zM7 9V6a3 3 0 016 0v3",
  peers:
    "M10 7a2 2 0 100-4 2 2 0 000 4zM4.5 17a2 2 0 100-4 2 2 0 000 4zM15.5 17a2 2 0 100-4 2 2 0 000 4zM9 7l-3.5 6M11 7l3.5 6M6.5 15h7",
  reply: "M8 4.5l-4.5 4.5 4.5 4.5M3.5 9H11c3.5 0 5.5 2.5 5.5 6.5",
  send: "M10 16V4M5 9l5-5 5 5",
  speech: "M3 4h14v10H9l-3.5 3v-3H3z",
  tag: "M3 3h6.5l7.5 7.5-6.5 6.5L3 9.5zM6.75 6.75v.01",
  trash: "M3.5 5.5h13M8 5.5V3h4v2.5M5.25 5.5L6 17h8l.75-11.5M8.5 9v4.5M11.5 9v4.5",
  warning: "M10 3l8 13.5H2zM10 8.5v3.5M10 14.25v.01",
};

/** @typedef {keyof typeof PATHS} IconName */

export function icon(/** @type {IconName} */ name) {
  return svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}

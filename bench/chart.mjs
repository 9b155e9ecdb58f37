// Draws the systems' throughput and latency side by side, as an SVG for light and dark pages.
import { rounded } from "./report.mjs";
import { SYSTEMS } from "./systems.mjs";

const ROW = 30;
const BAR_MAX = 220;
const PANELS = [
  { x: 170, figure: "rate", title: "Events a second (more is better)" },
  { x: 480, figure: "p50", title: "Median latency, ms (less is better)" },
];

export function chart(/** @type {Record<string, Record<string, number>>} */ results) {
  const names = Object.keys(SYSTEMS).filter((name) => results[name]);
  const top = (/** @type {number} */ row) => 40 + row * ROW;
  const labels = names.map((name, row) => `<text x="160" y="${top(row) + 15}" text-anchor="end">${name}</text>`);
  const panels = PANELS.flatMap(({ x, figure, title }) => {
    const largest = Math.max(...names.map((name) => results[name][figure]));
    const bars = names.map((name, row) => {
      const width = Math.round((results[name][figure] / largest) * BAR_MAX);
      const bar = `<rect x="${x}" y="${top(row)}" width="${width}" height="20" rx="2" fill="${name === "alder" ? "#2f8f5b" : "#9aa5a0"}"/>`;
      return `${bar}<text x="${x + width + 6}" y="${top(row) + 15}">${rounded(results[name][figure])}</text>`;
    });
    return [`<text x="${x}" y="24" font-weight="bold">${title}</text>`, ...bars];
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="780" height="${top(names.length) + 6}" role="img">
<title>Throughput and latency of alder and its peers</title>
<style>text { font-family: sans-serif; font-size: 13px; fill: #222 } @media (prefers-color-scheme: dark) { text { fill: #ddd } }</style>
${[...labels, ...panels].join("\n")}
</svg>
`;
}

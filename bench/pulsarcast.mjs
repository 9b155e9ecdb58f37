// What Pulsarcast's evaluation published, and what alder must do on the same work.
const SLOW = "--latency 500 --jitter 300";

/** Its coverage and MiB sent, whether alder must send less, and the simulator's options for that run. */
export const COMPARISONS = [
  { name: "open", options: "", coverage: "99.99%", mib: 2238, fewerBytes: true },
  { name: "ordered", options: "--ordered", coverage: "37%", mib: 1050 },
  { name: "open-slow", options: SLOW, coverage: "52%", mib: 3423, fewerBytes: true },
  { name: "ordered-slow", options: `--ordered ${SLOW}`, coverage: "32%", mib: 1596 },
];

/** The busiest node's messages over the mean. */
export const BUSIEST_MAX = 4;

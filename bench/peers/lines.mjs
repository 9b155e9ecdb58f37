// Gives every peer the shape of `alder pub --lines` and `alder sub`, so that one harness drives them all.
const NEWLINE = Buffer.from("\n");

/** Stdin's lines, in batches of what has arrived. */
export async function* batchesOfLines() {
  let rest = Buffer.alloc(0);
  for await (const chunk of process.stdin) {
    rest = rest.length ? Buffer.concat([rest, chunk]) : chunk;
    const batch = [];
    let start = 0;
    for (let end; (end = rest.indexOf(NEWLINE[0], start)) >= 0; start = end + 1) batch.push(rest.subarray(start, end));
    rest = rest.subarray(start);
    if (batch.length) yield batch;
  }
}

/** @type {Uint8Array[]} */
let unwritten = [];

/** Prints a payload and a newline; all those of one turn share a write. */
export function printLine(/** @type {Uint8Array} */ payload) {
  if (unwritten.push(payload, NEWLINE) > 2) return;
  setImmediate(() => {
    process.stdout.write(Buffer.concat(unwritten));
    unwritten = [];
  });
}

export const ready = (/** @type {string} */ address = "") => console.error(`ready ${address}`);

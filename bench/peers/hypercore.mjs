// hypercore.mjs pub FOLDER | sub FOLDER ADDRESS | clone FOLDER ADDRESS BLOCKS: one core, on disk at both ends, over one
// encrypted TCP socket. It downloads out of order with 256 requests in flight, which is its fastest setting here.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import Hypercore from "hypercore";
import { batchesOfLines, printLine, ready } from "./lines.mjs";

const [role, folder, address = "", blocks] = process.argv.slice(2);
const [key, port] = address.split(":");
const started = performance.now();
const core = new Hypercore(folder, key ? Buffer.from(key, "hex") : null, { inflightRange: [256, 256] });
await core.ready();

function join(/** @type {import("node:net").Socket} */ socket) {
  const stream = core.replicate(role !== "pub");
  for (const end of [socket, stream]) end.on("error", () => socket.destroy());
  socket.setNoDelay().pipe(stream).pipe(socket);
}

if (role === "pub") {
  const server = createServer(join);
  await once(server.listen(0, "127.0.0.1"), "listening");
  ready(`${core.key.toString("hex")}:${server.address().port}`);
  // An append costs one signature, so whatever arrives during one goes into the next.
  const waiting = [];
  let appending = false;
  const drain = async () => {
    appending = true;
    while (waiting.length) await core.append(waiting.splice(0, 1000));
    appending = false;
  };
  for await (const batch of batchesOfLines()) if (waiting.push(...batch) && !appending) drain();
} else if (role === "sub") {
  join(connect(Number(port), "127.0.0.1"));
  core.on("download", async (index) => printLine(await core.get(index)));
  core.download({ start: 0, end: -1 });
  ready();
} else {
  join(connect(Number(port), "127.0.0.1"));
  await core.download({ start: 0, end: Number(blocks) }).done();
  console.log((performance.now() - started) / 1000);
  process.exit((await core.has(0, Number(blocks))) ? 0 : 1);
}

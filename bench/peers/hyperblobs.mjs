// hyperblobs.mjs serve FOLDER FILE | get FOLDER FILE OFFER: one blob in an encrypted core, on disk at both ends, over one
// encrypted TCP socket. `get` asks for all blocks at once, which is its fastest way here, then writes and syncs the file, and
// prints its seconds.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createReadStream, createWriteStream } from "node:fs";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream/promises";
import Hyperblobs from "hyperblobs";
import Hypercore from "hypercore";

const [role, folder, file, offer] = process.argv.slice(2);
const { key, secret = randomBytes(32).toString("hex"), port, blob } = JSON.parse(offer ?? "{}");
const options = { encryption: { key: Buffer.from(secret, "hex") }, inflightRange: [256, 256] };
const core = new Hypercore(folder, key ? Buffer.from(key, "hex") : null, options);
await core.ready();
const blobs = new Hyperblobs(core);

function join(/** @type {import("node:net").Socket} */ socket) {
  const stream = core.replicate(role === "get");
  for (const end of [socket, stream]) end.on("error", () => socket.destroy());
  socket.setNoDelay().pipe(stream).pipe(socket);
}

if (role === "serve") {
  const writing = blobs.createWriteStream();
  await once(createReadStream(file).pipe(writing), "close");
  const server = createServer(join);
  await once(server.listen(0, "127.0.0.1"), "listening");
  console.log(JSON.stringify({ key: core.key.toString("hex"), secret, port: server.address().port, blob: writing.id }));
} else {
  const started = performance.now();
  join(connect(port, "127.0.0.1"));
  await core.download({ start: blob.blockOffset, end: blob.blockOffset + blob.blockLength }).done();
  await pipeline(blobs.createReadStream(blob), createWriteStream(file, { flush: true }));
  console.log((performance.now() - started) / 1000);
  process.exit(0);
}

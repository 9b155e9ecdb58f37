// A topic whose one publisher is away, and a folder that may only ask it to publish.

/** `open` starts the publisher, which refuses whatever has "spam" in it; `close` stops it. */
export async function closedDesk(/** @type {import("./alder.mjs").World} */ world) {
  const [publisher, author] = [await world.node(), world.folder()];
  const topic = await publisher.line("topic", "create", "desk", "--requests", "anyone", "--linking", "custom");
  const [root] = await publisher.publish(topic, ["welcome"]);
  await author.run(["sync", topic, "--listen", "127.0.0.1:0", "--peer", publisher.address]);
  const close = () => publisher.server.stop();
  await close();
  const vet = ["--approve", "if grep -q spam; then echo no spam here; exit 1; fi"];
  const open = (/** @type {string[]} */ ...args) => publisher.node([...vet, ...args]);
  return { publisher, author, topic, root, open, close };
}

// pub, fetch, sync and the gateway, with a file that is on another node.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { onTerminal } from "../cli/shell.mjs";
import { Gateway, bearer } from "../gateway/support.mjs";
import { ALDER, World, until } from "../support/alder.mjs";
import { MIB } from "../support/disk.mjs";
import { Internet } from "../support/internet.mjs";
import { LEAF, assertSame, sample, shelvedBytes } from "./samples.mjs";

const counter = async (folder, name) => (await folder.json("status"))[0].counters[name];

/** A serving sender with a private topic, and a reader that has joined it. */
async function pair(world, options = {}) {
  const [sender, reader] = [world.folder(), world.folder()].map((folder) => Object.assign(folder, { options }));
  await sender.node();
  const topic = await sender.line("topic", "create", "files", "--reader", await reader.line("id"));
  await reader.run(["sync", topic, "--peer", sender.address]);
  return { sender, reader, topic };
}

test("a fetch waits for its event, and a range costs only its blocks", async (t) => {
  const world = new World(t);
  const { sender, reader, topic } = await pair(world);
  const { path, bytes } = sample(world, 8 * MIB);
  const cid = await sender.line("pub", topic, "--file", path);
  const part = await reader.run(["fetch", cid, "--range", `${4 * MIB - 1}-${4 * MIB}`, "--timeout", "2m"]);
  assertSame(part.bytes, bytes.subarray(4 * MIB - 1, 4 * MIB + 1));
  assert.equal((await reader.show(topic)).file_bytes, 2 * LEAF);
  assertSame((await reader.run(["fetch", cid])).bytes, bytes);
  assert.equal((await reader.show(topic)).file_bytes, bytes.length);
  await sender.server.stop();
  assertSame((await reader.run(["--offline", "fetch", cid])).bytes, bytes);
});

test("a file that nobody has is said to be so, and comes once its sender is back", async (t) => {
  const world = new World(t);
  const { sender, reader, topic } = await pair(world);
  const { path, bytes } = sample(world, 2 * MIB);
  const cid = await sender.line("pub", topic, "--file", path);
  await reader.run(["sync", topic]);
  await sender.server.stop();
  const output = join(world.path, "copy");
  assert.match((await reader.run(["fetch", cid, "-o", output, "--timeout", "0.3"], { code: 4 })).stderr, /timed out.*no member/);
  assert.match((await reader.run(["--offline", "fetch", cid, "-o", output], { code: 1 })).stderr, /not all here, and this node is offline/);
  assert.ok(!existsSync(output));
  const waiting = await reader.start(["fetch", cid, "-o", output, "--timeout", "3m"]).waitForNote(/no member that can be reached has the file/);
  await sender.node(["--listen", sender.address]);
  await waiting.exited();
  assertSame(readFileSync(output), bytes);
});

test("a transfer resumes after a kill of either end, and shows its progress", async (t) => {
  const internet = Internet.open(t);
  if (!internet) return;
  const [{ world }, host] = [internet, internet.host().namespace];
  const { sender, reader, topic } = await pair(world, { prefix: host.prefix });
  const { path, bytes } = sample(world, 32 * MIB);
  const cid = await sender.line("pub", topic, "--file", path);
  host.exec(["tc", "qdisc", "add", "dev", "lo", "root", "tbf", "rate", "16mbit", "burst", "128kb", "latency", "100ms"]);
  const output = join(world.path, "copy");
  const fetch = ["fetch", cid, "--output", output, "--timeout", "3m"];

  const killed = reader.start(fetch);
  const held = await until("a part on disk", async () => (await reader.show(topic)).file_bytes);
  await killed.stop("SIGKILL");
  assert.ok(held < bytes.length && !existsSync(output));

  const shown = onTerminal(reader, [...host.prefix, ALDER, ...fetch].join(" "));
  const before = shelvedBytes(reader);
  await until("more of it", () => shelvedBytes(reader) > before + 1.5 * MIB);
  await sender.server.stop("SIGKILL");
  const here = shelvedBytes(reader);
  host.exec(["tc", "qdisc", "del", "dev", "lo", "root"]);
  await sender.node(["--listen", sender.address]);
  assert.match((await shown).stdout, /fetching \[#* *\] +\d+% of 32\.0 MiB/);
  assertSame(readFileSync(output), bytes);
  assert.ok((await counter(sender, "bytes_sent")) < bytes.length - here + MIB, "what had arrived was sent again");
});

test("pub stays for a member that takes the file, and says so if none does", async (t) => {
  const world = new World(t);
  const [member, sender, topic] = [await world.node(), world.folder(), "@open/files"];
  const [small, large] = [sample(world, MIB, "small"), sample(world, 6 * MIB, "large")];
  await member.run(["topic", "join", topic]);
  const publish = ({ path }) => sender.run(["pub", topic, "--file", path, "--peer", member.address, "--wait", "1", "--timeout", "2m"]);
  assert.equal((await publish(small)).stderr, "");
  assert.equal((await member.show(topic)).file_bytes, MIB);
  assert.match((await publish(large)).stderr, /1 file is only here/);
  assert.equal((await sender.show(topic)).files_only_here, 1);

  await member.run(["topic", "join", topic, "--files", "all"]);
  assert.equal((await sender.run(["sync", topic])).stderr, "");
  assert.equal((await member.show(topic)).file_bytes, 7 * MIB);
  assert.equal((await sender.show(topic)).files_only_here, 0);

  const reader = world.folder();
  for (const [policy, bytes] of [["none", 0], ["1023K", 0], ["1M", MIB], ["all", 7 * MIB]]) {
    await reader.run(["topic", "join", topic, "--files", policy, "--peer", member.address]);
    await reader.run(["sync", topic]);
    assert.equal((await reader.show(topic)).file_bytes, bytes, policy);
  }
  assert.match((await reader.run(["topic", "join", topic, "--files", "some"], { code: 2 })).stderr, /all, none or a size/);
});

test("someone who may only ask sends a file with the request", async (t) => {
  const world = new World(t);
  const [owner, asker] = [await world.node(), world.folder()];
  const topic = await owner.line("topic", "create", "letters", "--requests", "anyone");
  await owner.run(["topic", "join", topic, "--files", "all"]);
  const { path, bytes } = sample(world, 2 * MIB);
  const sent = await asker.run(["pub", topic, "--file", path, "--peer", owner.address, "--wait", "1", "--timeout", "2m"]);
  assert.equal(sent.stderr, "");
  assertSame((await owner.run(["fetch", sent.lines[0]])).bytes, bytes);
});

test("sync reports a wanted file that no member has, and a deletion ends the wait for it", async (t) => {
  const world = new World(t);
  const [member, sender, reader, topic] = [await world.node(), world.folder(), world.folder(), "@open/files"];
  await member.run(["topic", "join", topic, "--files", "none"]);
  const cid = await sender.line("pub", topic, "--file", sample(world, 10).path, "--peer", member.address, "--wait", "1");
  assert.match((await reader.run(["sync", topic, "--peer", member.address])).stderr, /1 file that this node wants could not be fetched/);
  const waiting = await member.start(["fetch", cid, "--timeout", "3m"]).waitForNote(/no member/);
  await sender.run(["--offline", "delete", topic, cid]);
  await sender.run(["sync", topic]);
  const { stdout, stderr } = await waiting.exited(1);
  assert.equal(stdout, "");
  assert.match(stderr, /deleted/);
});

test("a gateway fetches the range that is asked for, and waits no longer than it may", async (t) => {
  const world = new World(t);
  const [sender, node, topic] = [await world.node(), new Gateway(world, "[access]\nallow = read #\n"), "@open/files"];
  const { path, bytes } = sample(world, 4 * MIB);
  const url = `/api/v1/files/${await sender.line("pub", topic, "--file", path)}`;
  await node.start("--peer", sender.address);
  await node.folder.run(["sync", topic]);
  assert.equal((await node.call(url, { method: "HEAD" })).headers["content-length"], `${bytes.length}`);
  const start = await fetch(`http://${node.http}${url}`, { headers: { range: `bytes=0-${3 * LEAF - 1}` } });
  assertSame(Buffer.from(await start.arrayBuffer()), bytes.subarray(0, 3 * LEAF));
  assert.ok(shelvedBytes(node.folder) < 5 * LEAF);

  await sender.server.stop();
  const rest = { headers: { range: `bytes=${MIB}-` } };
  await node.refuses(504, /no member/, `${url}?timeout=1`, rest);
  await assert.rejects(node.call(`${url}?timeout=1`), /aborted/, "a part must not pass for the whole");
  const token = await node.folder.line("token", "create");
  const waiting = node.call(`${url}?timeout=600`, { headers: { ...rest.headers, ...bearer(token).headers } });
  await node.parked(1);
  await node.folder.run(["token", "revoke", token]);
  assert.match(`${(await waiting).status}`, /40[13]/);
  const last = node.call(`${url}?timeout=600`, { headers: { ...rest.headers, ...node.owner.headers } });
  await node.parked(1);
  assert.equal((await node.process.stop()).code, 0);
  assert.equal((await last).status, 503);
});

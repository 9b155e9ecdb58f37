// alder.ini: no line of it is passed over.
import assert from "node:assert/strict";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { World } from "../support/alder.mjs";
import { NETWORK_KEY, furnish } from "./support.mjs";

test("a network key in a section where it would not count stops every command", async (t) => {
  const world = new World(t);
  for (const heading of ["[gateway]\n", "[access]\n", "[Access readers]\r\n", "[gateway] "]) {
    const folder = furnish(world.folder(), { "cluster.key": NETWORK_KEY, "alder.ini": `${heading}network-key = cluster.key\n` });
    for (const command of [["node", "--timeout", "1"], ["pub", "@open/news", "hi"], ["id"]]) {
      assert.match((await folder.run(command, { code: 2 })).stderr, /alder\.ini, line [12]: .*(belongs at the top|a line of its own)/);
    }
  }
});

test("settings or a key behind a link that leads nowhere do not leave the network open", async (t) => {
  const world = new World(t);
  for (const [name, code] of /** @type {const} */ ([["alder.ini", 2], ["network.key", 1]])) {
    const folder = furnish(world.folder(), { notes: "" });
    symlinkSync("unmounted/file", join(folder.path, name));
    assert.match((await folder.run(["pub", "@open/news", "hi"], { code })).stderr, /is a link to a file that is missing/);
  }
});

test("long lines and comments read as short ones do", async (t) => {
  const servers = Array.from({ length: 16 }, () => createServer((socket) => socket.destroy()).listen(0, "127.0.0.1").unref());
  await Promise.all(servers.map((server) => once(server, "listening")));
  const peers = servers.map((server) => `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`).sort();
  const prose = "words ".repeat(2000);
  const ini = `\ufeff# ${prose}\npeer = ${peers.join(", ")} ; ${prose}\n  ; ${prose}\nnetwork-key = "my #1.key" # ${prose}\n`;
  const folder = furnish(new World(t).folder(), { "my #1.key": NETWORK_KEY, "alder.ini": ini });
  await folder.node();
  assert.equal((await folder.json("status"))[0].closed_network, true);
  assert.deepEqual((await folder.json("status"))[0].remembered_peers.sort(), peers);
});

test("the file may have 4 MiB", async (t) => {
  const folder = new World(t).folder();
  await furnish(folder, { "alder.ini": "#".repeat(4 << 20) }).run(["id"]);
  assert.match((await furnish(folder, { "alder.ini": "#".repeat((4 << 20) + 1) }).run(["id"], { code: 2 })).stderr, /longer than 4194304 bytes/);
});

test("a key on the command line wins over the file's, for the gateways too", async (t) => {
  const folder = furnish(new World(t).folder(), { "a.key": NETWORK_KEY, "b.key": "7".repeat(64), "alder.ini": "network-key = a.key\n" });
  await folder.node(["--network-key", join(folder.path, "b.key"), "--http", "127.0.0.1:0"]);
  const posted = await fetch(`http://${folder.ready.http}/api/v1/topics/news/events`, { method: "POST", body: '{"text":"hi"}' });
  assert.ok(posted.ok, await posted.text());
});

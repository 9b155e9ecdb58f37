// A backup works as it is or cannot be mistaken for one, on whatever file system it or its original lies.
import assert from "node:assert/strict";
import { accessSync, constants, existsSync, mkdirSync, readFileSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, withPreload } from "../support/alder.mjs";
import { NETWORK_KEY, furnish } from "./support.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */

test("a backup joins its closed network when the original and its key are gone", async (t) => {
  const world = new World(t);
  const hub = furnish(world.folder(), { "cluster.key": NETWORK_KEY, "alder.ini": "network-key = cluster.key\n" });
  await hub.node();
  await hub.publish("@open/news", ["hello"]);
  for (const named of ["cluster.key", "keys/lan/cluster.key", "linked.key", "../elsewhere/key", "~/key", join(world.path, "elsewhere/key"), join(world.path, "original/cluster.key")]) {
    const elsewhere = furnish(world.folder("elsewhere"), { key: NETWORK_KEY });
    const files = { "cluster.key": NETWORK_KEY, "keys/lan/cluster.key": NETWORK_KEY, "alder.ini": `# ours\r\nnetwork-key = ${named}\r\npeer = ${hub.address}\r\n` };
    const [original, copy] = [furnish(world.folder("original"), files), world.folder()];
    symlinkSync(join(elsewhere.path, "key"), join(original.path, "linked.key"));
    await original.run(["backup", copy.path], { env: { HOME: elsewhere.path } });
    for (const gone of [original, elsewhere]) rmSync(gone.path, { recursive: true });
    assert.equal((await copy.json("sync", "@open/news"))[0].events, 1, named);
  }
});

test("a backup has the folder's tokens, blocks and scripts, and no earlier backup", async (t) => {
  const world = new World(t);
  const original = furnish(world.folder(), { "hooks/vet.sh": "exit 0\n" });
  await original.run(["token", "create"]);
  await original.run(["contact", "add", "spammer", await world.folder().line("id")]);
  await original.run(["contact", "block", "spammer"]);
  await original.node(["--offline"]);
  await original.run(["backup", join(original.path, "monday")]);
  const copy = world.folder();
  await original.run(["backup", copy.path]);
  assert.deepEqual(readdirSync(copy.path).sort(), ["alder.db", "blocked", "clock", "contacts", "hooks", "identities", "tokens.json"]);
  accessSync(join(copy.path, "hooks/vet.sh"), constants.X_OK);
  for (const command of [["token", "list"], ["contact", "blocked"], ["id"]]) assert.deepEqual(await copy.json(...command), await original.json(...command));
});

test("a backup that fails or is killed at any step is whole, empty or refused", async (t) => {
  const world = new World(t);
  const original = furnish(world.folder(), { "cluster.key": NETWORK_KEY, "alder.ini": "network-key = cluster.key\noffline = true\n" });
  await original.publish("@open/news", ["hello"]);
  const key = readFileSync(join(original.path, "identities/me.key"));
  for (const by of ["error", "kill"]) {
    let step = 1;
    for (let finished = false; !finished; step++) {
      const copy = world.folder();
      const backup = await original.run(["backup", copy.path], { ...withPreload("cut_short", { CUT_AT: `${step}`, CUT_BY: by }), code: null });
      finished = backup.code === 0;
      if (by === "error") assert.equal(existsSync(copy.path), finished, `step ${step}`);
      if (!finished && !existsSync(copy.path)) continue;
      const log = await copy.run(["log", "@open/news"], { code: null });
      if (!finished && /a backup that has not been finished/.test(log.stderr)) continue;
      assert.deepEqual(log.lines, ["hello"], `${by} at step ${step}: ${log.stderr}`);
      assert.deepEqual(readFileSync(join(copy.path, "identities/me.key")), key);
    }
    assert.ok(step > 10, `only ${step} steps`);
  }
});

/** Makes a folder, uses it through a node, and carries on from its backup. */
async function useFully(/** @type {Folder} */ folder, /** @type {Folder} */ copy) {
  const ids = await Promise.all([1, 2, 3].map(() => folder.line("id")));
  assert.equal(new Set(ids).size, 1);
  await folder.run(["id", "new", "work"]);
  await folder.run(["id", "new", "work"], { code: 1 });
  await folder.run(["token", "create"]);
  await folder.run(["topic", "create", "diary", "--private", "--offline"]);
  await folder.node();
  await folder.publish("diary", ["one"]);
  await folder.server.stop("SIGKILL");
  assert.deepEqual((await folder.run(["sub", "diary", "--group", "g", "--count", "1", "--offline"])).lines, ["one"]);
  await folder.run(["backup", copy.path]);
  await copy.publish("diary", ["two"], "--offline");
  assert.deepEqual((await copy.run(["log", "diary"])).lines, ["one", "two"]);
}

test("folders and backups need no renaming flags, links, modes or sockets", async (t) => {
  const world = new World(t);
  const [folder, copy] = [world.folder(), world.folder()];
  folder.options = copy.options = withPreload("plain_disk");
  await useFully(folder, copy);
});

for (const [name, format, mount] of [["exFAT", ["mkfs.exfat"], "mount.exfat-fuse"], ["NTFS", ["mkfs.ntfs", "-FQ"], "ntfs-3g"]]) {
  test(`folders and backups work on ${name}`, async (t) => {
    const world = new World(t);
    const [image, disk] = [join(world.path, "image"), join(world.path, "disk")];
    mkdirSync(disk);
    const script = 'truncate -s 64M "$1" && $3 "$1" && device=$(losetup -f --show "$1") && { "$4" "$device" "$2" >/dev/null 2>&1; code=$?; losetup -d "$device"; exit $code; }';
    const mounted = await world.run(["sh", "-c", script, "sh", image, disk, [format].flat().join(" "), `${mount}`], { code: null });
    if (mounted.code !== 0) return t.skip(`cannot mount ${name}, which takes root, a loop device and ${mount}`);
    world.onClose(() => world.run(["umount", disk]));
    await useFully(world.folder("disk/data"), world.folder("disk/copy"));
    if (name !== "exFAT") return;
    const home = world.folder();
    await home.run(["id", "new", "who?"]);
    assert.match((await home.run(["backup", join(disk, "odd")], { code: 1 })).stderr, /allows none of/);
    assert.ok(!existsSync(join(disk, "odd")));
  });
}

// Root on a user's folder.
import assert from "node:assert/strict";
import { chmodSync, chownSync, copyFileSync, lchownSync, lstatSync, mkdirSync, readFileSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ALDER, World, withPreload } from "../support/alder.mjs";
import { NETWORK_KEY, furnish } from "./support.mjs";

const USER = 54321;
const needsRoot = { skip: process.getuid?.() !== 0 && "needs root" };

/** A home of the user's, root's way to the data folder in it, and the user's own. */
function household(/** @type {import("node:test").TestContext} */ t) {
  const world = new World(t);
  const [home, command] = [join(world.path, "home"), join(world.path, "alder")];
  chmodSync(world.path, 0o755);
  copyFileSync(ALDER, command);
  mkdirSync(home);
  chownSync(home, USER, USER);
  const root = world.folder("home/.local/share/alder");
  // A process that has changed its file-system user cannot be traced, which the leak checker needs.
  root.options = { env: { ASAN_OPTIONS: "detect_leaks=0" } };
  const asUser = (/** @type {string[]} */ args, code = 0) =>
    world.run(["setpriv", `--reuid=${USER}`, `--regid=${USER}`, "--clear-groups", command, "-d", root.path, ...args], { ...root.options, code });
  return { world, home, root, asUser };
}

/** The paths below a directory that are not the user's. */
const foreign = (/** @type {string} */ path) => readdirSync(path, { recursive: true }).filter((name) => lstatSync(join(path, `${name}`)).uid !== USER);

test("all that root makes in a user's folder is the user's", needsRoot, async (t) => {
  const { world, home, root, asUser } = household(t);
  const stranger = await world.folder().line("id");
  writeFileSync(join(world.path, "key"), NETWORK_KEY);
  const commands = [
    ["pub", "@open/news", "one", "--network-key", join(world.path, "key")],
    ["pub", "@open/files", "--file", ALDER, "--offline"],
    ["id", "new", "work"],
    ["contact", "add", "bob", stranger],
    ["contact", "block", "bob"],
    ["token", "create"],
    ["sub", "news", "--group", "g", "--count", "1"],
    ["group", "reset", "g"],
    ["backup", join(home, "copy")],
  ];
  for (const command of commands) await root.run(command);
  await root.node(["--approve", "true", "--http", "127.0.0.1:0"]);
  await asUser(["pub", "news", "two"]);
  await root.server.stop("SIGKILL");
  assert.deepEqual(foreign(home), []);
  assert.deepEqual((await asUser(["sub", "news", "--group", "g", "--count", "2"])).lines, ["one", "two"]);

  for (const side of ["-wal", "-shm"]) rmSync(join(root.path, `alder.db${side}`));
  writeFileSync(join(root.path, "alder.db"), "damaged ".repeat(2000));
  await root.run(["verify", "--repair"], { code: null });
  assert.deepEqual(foreign(home), []);
  await asUser(["pub", "@open/news", "three"]);
});

test("root still reaches a user's folder inside a directory that only root may enter", needsRoot, async (t) => {
  const { world, home, root, asUser } = household(t);
  await asUser(["id"]);
  chmodSync(world.path, 0o700);
  furnish(root, { "alder.ini": "network-key = cluster.key", "cluster.key": NETWORK_KEY });
  for (const name of ["alder.ini", "cluster.key"]) chownSync(join(root.path, name), USER, USER);
  await root.publish("@open/news", ["one"]);
  await root.run(["token", "create"]);
  await root.run(["backup", join(home, "copy")]);
  assert.deepEqual((await root.run(["log", "news"])).lines, ["one"]);
  assert.deepEqual(foreign(home), []);
});

test("a user's links lead root to nothing of root's", needsRoot, async (t) => {
  const { world, home, root, asUser } = household(t);
  const vault = join(world.path, "vault");
  mkdirSync(vault);
  writeFileSync(join(vault, "empty"), "");
  writeFileSync(join(vault, "secret"), NETWORK_KEY, { mode: 0o600 });
  const link = (/** @type {string} */ target, /** @type {string} */ path) => {
    rmSync(path, { recursive: true, force: true });
    symlinkSync(join(vault, target), path);
    lchownSync(path, USER, USER);
  };
  const cases = [
    ["lock", "new", "pub", "@open/news", "hi"],
    ["alder.db", "empty", "pub", "@open/news", "hi"],
    ["identities", ".", "id", "new", "work"],
    ["tokens.json.new", "secret", "token", "create"],
    ["notes", "secret", "backup", join(home, "copy")],
    [".", ".", "pub", "@open/news", "hi"],
  ];
  for (const [name, target, ...command] of cases) {
    rmSync(root.path, { recursive: true, force: true });
    await asUser(["id"]);
    link(target, join(root.path, name));
    await root.run(command, { code: 1 });
    const found = readdirSync(vault).map((each) => [each, lstatSync(join(vault, each)).uid, readFileSync(join(vault, each), "utf8")]);
    assert.deepEqual(found, [["empty", 0, ""], ["secret", 0, NETWORK_KEY]], name);
  }
});

test("a backup takes no file that only root's groups or rights can read", needsRoot, async (t) => {
  const { world, home, root, asUser } = household(t);
  await asUser(["id"]);
  chownSync(root.path, USER, 0);
  const secret = join(world.path, "secret");
  writeFileSync(secret, NETWORK_KEY, { mode: 0o640 });
  symlinkSync(secret, join(root.path, "notes"));
  for (const [group, fence] of [[0, 0o755], [4242, 0o755], [4243, 0o700]]) {
    chownSync(secret, 0, group);
    chmodSync(world.path, fence);
    const backup = await world.run(["setpriv", "--groups=4242", ALDER, "-d", root.path, "backup", join(home, "copy")], { ...root.options, code: 1 });
    assert.match(backup.stderr, /cannot read .*notes/);
  }
});

test("root has the user's groups, for a key that a group shares", needsRoot, async (t) => {
  const { world, root, asUser } = household(t);
  await asUser(["id"]);
  const [passwd, group, key] = ["passwd", "group", "key"].map((name) => join(world.path, name));
  writeFileSync(passwd, `ann:x:${USER}:${USER}::/:/bin/sh\n`);
  writeFileSync(group, "cluster:x:4242:ann\n");
  writeFileSync(key, NETWORK_KEY, { mode: 0o640 });
  chownSync(key, 0, 4242);
  writeFileSync(join(root.path, "alder.ini"), `network-key = ${key}`);
  const withAnn = ["unshare", "--mount", "sh", "-c", `mount --bind ${passwd} /etc/passwd && mount --bind ${group} /etc/group && exec "$@"`, "sh"];
  if ((await world.run([...withAnn, "true"], { code: null })).code !== 0) return t.skip("cannot mount");
  await world.run([...withAnn, ALDER, "-d", root.path, "--offline", "pub", "@open/news", "hi"], root.options);
});

test("with no socket in the folder, another user neither reaches the host nor passes for it", needsRoot, async (t) => {
  const { world, root } = household(t);
  root.options = { env: { ...root.options.env, ...withPreload("plain_disk").env } };
  await root.node();
  const name = readFileSync(join(root.path, "control.name"), "utf8");
  const asOther = (/** @type {string} */ script) =>
    world.start([process.execPath, "-e", `process.setuid(${USER + 1}); const path = "\\0${name}".padEnd(108, "\\0"); ${script}`]);
  assert.deepEqual((await asOther("net.connect({ path }).on('end', () => console.log('closed')).resume()").exited()).lines, ["closed"]);

  await root.server.stop("SIGKILL");
  const neverAccept = "() => { console.log('up'); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }";
  await asOther(`net.createServer().listen({ path, backlog: 1 }, ${neverAccept})`).waitForLines(1);
  for (const text of ["queued", "queued too", "meets a full queue"]) {
    writeFileSync(join(root.path, "control.name"), name);
    await root.run(["pub", "@open/news", text, "--offline"]);
  }
});

test("root takes neither a command nor its own key from a user's alder.ini", needsRoot, async (t) => {
  const { world, root, asUser } = household(t);
  await asUser(["id"]);
  writeFileSync(join(world.path, "secret"), NETWORK_KEY, { mode: 0o600 });
  for (const [line, cause] of /** @type {const} */ ([["approve = true", /as that user/], [`network-key = ${world.path}/secret`, /Permission denied/]])) {
    writeFileSync(join(root.path, "alder.ini"), line);
    chownSync(join(root.path, "alder.ini"), USER, USER);
    assert.match((await root.run(["node", "--offline", "--timeout", "1"], { code: 2 })).stderr, cause);
  }
});

test("a folder of root's own stays root's in a user's directory, and a stray file of root's is named", needsRoot, async (t) => {
  const { world, home, root, asUser } = household(t);
  const own = world.folder("home/roots");
  const id = await own.line("id");
  chownSync(own.path, USER, USER);
  assert.equal(await own.line("id"), id);
  await own.run(["backup", join(home, "roots-copy")]);
  assert.equal(lstatSync(join(home, "roots-copy/identities/me.key")).uid, 0);
  await asUser(["id"]);
  chownSync(join(root.path, "clock"), 0, 0);
  assert.match((await asUser(["id"], 1)).stderr, /clock: it is user 0's; .* chown/);
});

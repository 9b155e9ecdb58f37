// Secrets stay out of freed memory and out of logs.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { onTerminal, shell } from "../cli/shell.mjs";
import { ALDER, SANITIZED, SOURCE, World, withPreload } from "../support/alder.mjs";
import { NETWORK_KEY, furnish } from "./support.mjs";

test("no key is left in memory that is freed", { skip: SANITIZED && "a sanitizer has its own allocator" }, async (t) => {
  const world = new World(t);
  const [owner, reader] = [world.folder(), world.folder()].map((each) => furnish(each, { key: NETWORK_KEY, "alder.ini": "network-key = key\n" }));
  const [readerId, spare] = [await reader.line("id"), await owner.line("id", "new", "spare")];
  const exported = await reader.line("id", "export");
  owner.options = reader.options = withPreload("freed_secrets", { SECRETS: `${NETWORK_KEY.trim()} ${exported.slice(15, 60)}` });
  const runs = [await owner.node()];
  const topic = await owner.line("topic", "create", "diary", "--reader", readerId);
  // Each removal makes a new key, until there are more than a sort keeps on the stack.
  for (let version = 0; version < 28; version++) {
    runs.push(await owner.run(["topic", "update", topic, "--reader", spare]), await owner.run(["topic", "update", topic, "--remove", spare]));
    runs.push(await owner.run(["pub", topic, `${version}`]));
  }
  const sub = await reader.run(["sub", topic, "--count", "28", "--peer", owner.address]);
  assert.match(sub.stderr, /watching a topic key/);
  runs.push(sub, await reader.run(["id", "export"]), await reader.run(["backup", world.folder().path]));
  runs.push(await owner.run(["id", "import", "twin"], { input: `${exported}\n` }));
  runs.push(await owner.run(["device", "add", "phone", await world.folder().line("device", "request"), "--as", "twin"]));
  runs.push(await owner.run(["id", "detach", "twin"], { input: `${exported}\n` }));
  await owner.server?.stop();
  for (const run of runs) assert.doesNotMatch(run.stderr, /left in freed memory/, `${run}`);
});

const SERVE = "node --offline --http 127.0.0.1:0 --timeout 1";

test("the sign-in link goes to a terminal and to a script that asks, and not to a log", async (t) => {
  const world = new World(t);
  const [logged, journal, script, terminal] = await Promise.all([
    world.folder().run(SERVE.split(" ")),
    shell(world.folder(), `: >journal; JOURNAL_STREAM=$(stat -c %d:%i journal) ${ALDER} --json ${SERVE} >journal; cat journal`),
    shell(world.folder(), `JOURNAL_STREAM=1:1 ${ALDER} --json ${SERVE} | cat`),
    onTerminal(world.folder(), `${ALDER} ${SERVE}`),
  ]);
  assert.doesNotMatch(logged.stdout + logged.stderr, /key=/);
  assert.match(logged.stdout, /'alder web'/);
  assert.equal(journal.json[0].web, `http://${journal.json[0].http}/`);
  assert.match(script.json[0].web, /#key=.{43}$/);
  assert.match(terminal.stdout, /#key=.{43}/);
});

test("alder web prints the link of the node that runs now", async (t) => {
  const folder = new World(t).folder();
  await folder.run(["web"], { code: 1 });
  await folder.node(["--offline", "--http", "127.0.0.1:0"]);
  assert.equal(await folder.line("web"), folder.ready.web);
  await folder.server?.stop("SIGKILL");
  await folder.node(["--offline"]);
  assert.match((await folder.run(["web"], { code: 1 })).stderr, /no node serves the web page/);
});

test("a service is ready once it listens, and a bad configuration ends it with a code that is not retried", async (t) => {
  const world = new World(t);
  const unit = readFileSync(join(SOURCE, "packaging/alder@.service"), "utf8");
  assert.match(unit, /^Type=notify$/m);
  const final = unit.match(/^RestartPreventExitStatus=(.*)$/m)?.[1].split(" ").map(Number);
  const socket = join(world.path, "notify");
  const listen = 'socket(S, AF_UNIX, SOCK_DGRAM, 0); bind(S, pack_sockaddr_un(shift)) or die; $| = 1; print "bound\\n"; print "$_\\n" while defined recv(S, $_, 99, 0)';
  const manager = await world.start(["perl", "-MSocket", "-e", listen, socket]).waitForLines(1);
  const options = { env: { NOTIFY_SOCKET: socket } };
  for (const ini of ["lisen = :1", "network-key = missing", "[access]\nallow = all", "http = 0.0.0.0:0", "lan = on\noffline = on", "as = nobody here\nhttp = 0"]) {
    const failed = await furnish(world.folder(), { "alder.ini": ini }).run(["node"], { ...options, code: null });
    assert.ok(final?.includes(failed.code ?? 0), `${ini}: exit ${failed.code}`);
  }
  const folder = world.folder();
  folder.start(["node", "--listen", "127.0.0.1:0"], options);
  assert.deepEqual((await manager.waitForLines(2)).lines, ["bound", "READY=1"]);
  assert.equal((await folder.json("status"))[0].serving, true);
});

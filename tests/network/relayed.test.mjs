// All that a link carries, between homes whose routers allow no direct one. The hub joins nothing and keeps nothing.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { until } from "../support/alder.mjs";
import { Internet } from "../support/internet.mjs";

test("two users behind routers that cannot be punched", { concurrency: true }, async (t) => {
  const internet = Internet.open(t);
  if (!internet) return;
  const hub = internet.host();
  await hub.node(["--listen", "0.0.0.0:4817"]);
  const [here, there] = [internet.router({ ports: "random" }), internet.router({ ports: "random", subnet: "192.168.2" })];
  const user = async (/** @type {typeof here} */ home) => {
    const host = home.host();
    host.args = ["--peer", `${hub.ip}:4817`];
    return Object.assign(host, { id: await host.line("id") });
  };
  const pair = (/** @type {string} */ name, /** @type {(alice: any, bob: any) => Promise<void>} */ body) =>
    t.test(name, async () => body(await user(here), await user(there)));

  await Promise.all([
    pair("share an open topic, with no node running", async (alice, bob) => {
      const sub = bob.start(["sub", "@open/news"]);
      await alice.publish("@open/news", ["one"], "--wait", "1");
      await alice.publish("@open/news", ["two"], "--wait", "1");
      assert.deepEqual((await sub.waitForLines(2)).lines, ["one", "two"]);
    }),

    pair("a reader that has gone before the input ends has given its receipt", async (alice, bob) => {
      const sub = bob.start(["sub", "@open/brief", "--count", "2"]);
      const pub = alice.start(["pub", "@open/brief", "--lines", "--wait", "1"]);
      pub.child.stdin.write("one\n");
      await sub.waitForLines(1);
      pub.child.stdin.write("two\n");
      await sub.exited();
      pub.child.stdin.end();
      await pub.exited();
    }),

    pair("an invite link names the hub, and no address that only the LAN can dial", async (alice, bob) => {
      await alice.node(["--listen", "0.0.0.0:4817"]);
      const topic = await alice.line("topic", "create", "party");
      await alice.publish(topic, ["at eight"]);
      await until("a link to the hub", async () => (await alice.json("peers")).length > 0);
      const invite = await alice.line("topic", "invite", topic);
      assert.equal(invite, `alder://${hub.ip}:4817/${topic}`);
      bob.args = [];
      assert.deepEqual((await bob.run(["sub", invite, "--count", "1"])).lines, ["at eight"]);
    }),

    pair("share a private topic", async (alice, bob) => {
      await alice.node();
      const topic = await alice.line("topic", "create", "plans", "--private", "--allow", bob.id);
      await alice.publish(topic, ["at dawn"]);
      assert.deepEqual((await bob.run(["sub", topic, "--count", "1"])).lines, ["at dawn"]);
    }),

    pair("begin a conversation", async (alice, bob) => {
      await bob.node();
      await bob.run(["topic", "join", "chat.inbox.me"]);
      await alice.run(["pub", `chat.direct.${bob.id}:me`, "hello", "--wait", "1"]);
      await until("the message", async () => (await bob.log(`chat.direct.me:${alice.id}`)).at(0)?.text === "hello");
    }),

    pair("pass a file", async (alice, bob) => {
      const [path, bytes] = [join(internet.world.path, "photo"), randomBytes(200_000)];
      writeFileSync(path, bytes);
      await alice.node();
      const cid = await alice.line("pub", "@open/album", "--file", path);
      await bob.run(["sub", "@open/album", "--count", "1"]);
      assert.ok((await bob.run(["fetch", cid])).bytes.equals(bytes));
    }),

    pair("send and reply", async (alice, bob) => {
      await bob.node();
      bob.start(["reply", "upper", "--exec", "tr a-z A-Z"]);
      await until("an answer", async () => (await alice.run(["request", "upper", "quiet"], { code: null })).stdout.startsWith("QUIET"));
    }),

    pair("prove themselves at an owned address, with no node running", async (alice, bob) => {
      await bob.start(["reply", "@me/who", "--exec", "printenv ALDER_SENDER"]).waitForNote(/handling/);
      await until("an answer", async () => (await alice.run(["request", `@${bob.id}/who`, "hi"], { code: null })).lines[0] === alice.id);
    }),

    pair("take turns through a keeper that is behind one of the routers", async (alice, bob) => {
      const keeper = await user(here);
      await keeper.node(["--listen", "0.0.0.0:4817", "--keep", "16M"]);
      alice.args = ["--peer", `${keeper.ip}:4817`];
      const topic = await alice.line("topic", "create", "letters", "--private", "--allow", bob.id);
      await alice.publish(topic, ["while you were out"], "--wait", "1");
      assert.deepEqual((await bob.run(["sub", topic, "--count", "1"])).lines, ["while you were out"]);
    }),
  ]);
  assert.deepEqual(await hub.json("topic", "list"), []);
});

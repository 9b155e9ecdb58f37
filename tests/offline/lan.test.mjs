// A closed cluster on a LAN finds itself and heals itself. Each test prints how long that took.
import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { sameLog, until, withClock } from "../support/alder.mjs";
import { Lan } from "../support/lan.mjs";

const TOPIC = "@open/ship";

async function newKey(lan, name) {
  const file = join(lan.world.path, name);
  writeFileSync(file, (await lan.world.folder().run(["network-key"])).bytes);
  return file;
}

async function board(host, key) {
  await host.node(["--lan", "--network-key", key]);
  await host.run(["topic", "join", TOPIC]);
}

/** Five hosts that know only the key, and share one event. */
async function cluster(t, lan) {
  const key = await newKey(lan, "key");
  const hosts = Array.from({ length: 5 }, () => lan.host());
  await timed(t, "from start to the first event everywhere", async () => {
    await Promise.all(hosts.map((host) => board(host, key)));
    await hosts[0].publish(TOPIC, ["all aboard"]);
    await sameLog(hosts, TOPIC, 1);
  });
  return { hosts, key };
}

async function timed(t, what, work) {
  const start = performance.now();
  await work();
  t.diagnostic(`${what}: ${((performance.now() - start) / 1000).toFixed(1)} s`);
}

const everyonePublishes = (hosts) => Promise.all(hosts.map((host) => host.publish(TOPIC, [`from ${host.ip}`])));
const linksOf = async (host) => (await host.json("status"))[0].links;

/** Splits the hosts 3 and 2 until each side has given the other up, and lets both publish. */
async function split(t, hosts) {
  const sides = [hosts.slice(0, 3), hosts.slice(3)];
  for (const side of sides) for (const host of side) host.hearOnly(side);
  await everyonePublishes(hosts);
  const crosses = (link) => !sides[1].some((host) => link.address.startsWith(`${host.ip}:`));
  await timed(t, "dead links noticed", () => until("dead links to close", async () => !(await linksOf(hosts[4])).some(crosses)));
  for (const side of sides) await sameLog(side, TOPIC, 1 + side.length);
}

const onLan = (name, body) =>
  test(name, async (t) => {
    const lan = Lan.open(t);
    if (lan) await body(t, lan);
  });

describe("on a LAN", { concurrency: true }, () => {
  onLan("a host whose interface comes up later joins, and one with another key sees nothing", async (t, lan) => {
    const { hosts, key } = await cluster(t, lan);
    const [stranger, late] = [lan.host(), lan.host({ plugged: false })];
    await board(stranger, await newKey(lan, "other-key"));
    await board(late, key);
    late.plug();
    await timed(t, "from plugging in", () => late.holds(TOPIC, 1));

    await stranger.run(["sync", TOPIC, "--peer", `${hosts[0].ip}:4817`, "--timeout", "1"], { code: 4 });
    assert.deepEqual(await stranger.log(TOPIC), []);
    assert.deepEqual(await linksOf(stranger), []);
  });

  for (const [how, rules] of [
    ["cleanly", []],
    ["with 20% packet loss", ["numgen random mod 100 < 20 drop"]],
  ]) {
    onLan(`a split heals ${how}`, async (t, lan) => {
      const { hosts } = await cluster(t, lan);
      await split(t, hosts);
      for (const host of hosts) host.filter(...rules);
      await timed(t, "from healing to identical logs", () => sameLog(hosts, TOPIC, 6));
    });
  }

  onLan("both directions resume after a host changes its address", async (t, lan) => {
    const { hosts } = await cluster(t, lan);
    await timed(t, "from the change to identical logs", async () => {
      hosts[2].plug("10.77.0.99");
      await everyonePublishes(hosts);
      await sameLog(hosts, TOPIC, 6);
    });
  });

  onLan("a host that was stopped until all had given it up resumes", async (t, lan) => {
    const { hosts } = await cluster(t, lan);
    const [sleeper, ...awake] = hosts;
    await sleeper.server.suspend();
    await everyonePublishes(awake);
    const linked = async (host) => (await linksOf(host)).some((link) => link.address.startsWith(`${sleeper.ip}:`));
    for (const host of awake) await until("the sleeper to be given up", async () => !(await linked(host)));
    await timed(t, "from waking to identical logs", async () => {
      sleeper.server.child.kill("SIGCONT");
      await everyonePublishes([sleeper]);
      await sameLog(hosts, TOPIC, 6);
    });
  });

  onLan("a peer's name is followed when it resolves elsewhere", async (t, lan) => {
    const [laptop, first, second] = [lan.host(), lan.host(), lan.host()];
    // `ip netns exec` lays this folder's files over /etc, for that namespace alone.
    const etc = `/etc/netns/${laptop.namespace}`;
    mkdirSync(etc, { recursive: true });
    lan.world.onClose(() => rmSync(etc, { recursive: true }));
    writeFileSync(join(etc, "nsswitch.conf"), "hosts: files\n");
    for (const [count, base] of [first, second].entries()) {
      writeFileSync(join(etc, "hosts"), `${base.ip} base\n`);
      await base.node(["--listen", "0.0.0.0:4817"]);
      await base.publish(TOPIC, [`from ${base.ip}`]);
      if (!laptop.server) await laptop.node(["--peer", "base:4817"]);
      await laptop.run(["topic", "join", TOPIC]);
      await laptop.holds(TOPIC, count + 1);
      await base.server.stop();
    }
  });

  onLan("hosts in 1970, an hour ago and 2099 converse, and replies replay after what they answer", async (t, lan) => {
    const hosts = ["@2099-01-01 00:00:00", "-1h", "@1970-01-02 00:00:00"].map((time) => {
      const host = lan.host();
      Object.assign(host.options, withClock(time));
      return host;
    });
    for (const host of hosts) await host.node(["--lan"]);
    const topic = await hosts[0].line("topic", "create", "watch", "--allow", "anyone", "--linking", "custom");
    for (const host of hosts.slice(1)) await host.run(["sync", topic, "--timeout", "60"]);

    const cids = [];
    for (const ttl of [[], ["--ttl", "3600"]]) {
      for (const host of hosts) {
        await host.holds(topic, cids.length);
        cids.push(await host.line("pub", topic, "aye", ...ttl, ...(cids.length ? ["--parent", cids.at(-1)] : [])));
      }
    }
    assert.deepEqual((await sameLog(hosts, topic, 6)).map((event) => event.cid), cids);
    await hosts[2].server.waitForNote(/clock/);
    assert.ok(hosts[2].server.stderr.match(/^.*clock.*$/gm).length <= 2, "at most one warning for each peer");
  });

  onLan("two hosts that cannot be dialled talk through a keeper, live and in turns", async (t, lan) => {
    const [keeper, alice, bob] = [lan.host(), lan.host(), lan.host()];
    const keep = () => keeper.node(["--listen", "0.0.0.0:4817", "--keep", "50M"]);
    const arrive = (host) => host.node(["--listen", "0.0.0.0:4817", "--peer", `${keeper.ip}:4817`]);
    await keep();
    for (const host of [alice, bob]) {
      host.refuseCalls();
      await arrive(host);
    }
    const topic = await alice.line("topic", "create", "letters", "--requests", "anyone");
    const sub = bob.start(["sub", topic, "--count", "1"]);
    await alice.publish(topic, ["live"]);
    assert.deepEqual((await sub.exited()).lines, ["live"]);

    await bob.server.stop();
    await alice.publish(topic, ["while you were out"], "--wait", "1", "--timeout", "60");
    await alice.server.stop();
    await keeper.server.stop("SIGKILL");
    await keep();
    assert.match((await keeper.run(["status"])).stdout, /letters/);
    await arrive(bob);
    await bob.holds(topic, 2);

    await bob.run(["pub", topic, "a request", "--timeout", "1"], { code: 4 });
    await until("the keeper to hold the request", async () => (await keeper.show(topic)).pending === 1);
    await bob.server.stop();
    await keeper.server.stop();
    await keep();
    await arrive(alice);
    assert.equal((await sameLog([alice, keeper], topic, 3))[2].text, "a request");
  });
});

// Two users behind real routers reach each other through one public node, and go direct where the routers allow it.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { numbered, until } from "../support/alder.mjs";
import { Internet } from "../support/internet.mjs";
import { PAIRINGS, Talk, startHub } from "./pairings.mjs";

/** `prepare` gives the two hosts, and may add hubs. The body gets a talk whose first event has arrived. */
const inLab = (name, prepare, body) =>
  test(name, async (t) => {
    const internet = Internet.open(t);
    if (!internet) return;
    const hubs = [await startHub(internet)];
    const talk = new Talk(hubs, ...(await prepare(internet, hubs)));
    await talk.listen();
    await talk.say("first");
    await body(talk, internet);
    assert.deepEqual(talk.sub.lines, talk.said);
  });

const homes = PAIRINGS["ports kept"].hosts;
const counter = async (host, name) => (await host.json("status"))[0].counters[name];
const listeners = (host) => host.namespace.exec(["ss", "-Hltn"]).split("\n").filter((line) => line && !line.includes("127.0.0.1:"));

describe("behind routers", { concurrency: true }, () => {
  for (const [name, { hosts, path, address }] of Object.entries(PAIRINGS)) {
    inLab(`${name}: ${path ?? "either path"}`, hosts, async (talk) => {
      if (path === "direct") {
        for (const host of [talk.writer, talk.reader]) assert.match((await talk.becomes(path, host)).address, address);
        await until("the punch's port to close", () => listeners(talk.writer).length === 0);
      } else {
        await until("a punch to end", async () => (await talk.link())?.path === "direct" || (await counter(talk.writer, "punches_tried")) > 1);
        if (path) assert.equal((await talk.link()).path, path);
      }
      await talk.say("second");
    });
  }

  inLab("keep-alives hold a mapping open", PAIRINGS["mappings that time out"].hosts, async (talk) => {
    await talk.becomes("direct");
    const opened = await counter(talk.writer, "links_opened");
    await until("a long silence", async () => (await talk.link())?.age_ms > 12_000);
    await talk.say("second");
    assert.equal(await counter(talk.writer, "links_opened"), opened);
  });

  inLab("links whose mappings have timed out all the same are opened again", homes, async (talk) => {
    await talk.becomes("direct");
    const router = talk.reader.network;
    router.forgetAfter(1);
    await until("the router to forget", () => router.mappings === 0);
    router.forgetAfter(3600);
    await talk.say("second");
    await talk.becomes("direct");
  });

  inLab("a direct link outlives the relay", homes, async (talk) => {
    for (const host of [talk.writer, talk.reader]) await talk.becomes("direct", host);
    await talk.say("second"); // It follows the move's last marker.
    const opened = await counter(talk.writer, "links_opened");
    await talk.hubs[0].server.stop("SIGKILL");
    await until("the hub's loss", async () => (await talk.writer.json("peers")).length === 1);
    await talk.say("third");
    assert.equal(await counter(talk.writer, "links_opened"), opened);
  });

  let unblock;
  const apart = async (internet, hubs) => {
    hubs.push(await startHub(internet, "--peer", hubs[0].ip));
    const hosts = homes(internet);
    unblock = internet.block(...hosts.map((host) => host.network));
    return hosts;
  };
  inLab("when the relay dies before the punch, another takes over", apart, async (talk) => {
    const { address } = await talk.becomes("relayed");
    await talk.hubs.find((hub) => address.includes(`${hub.ip}:`)).server.stop("SIGKILL");
    await talk.say("second");
    unblock();
    await talk.becomes("direct");
    await talk.say("third");
  });

  inLab("a transfer goes on after a change of network, and goes direct again", homes, async (talk, internet) => {
    await talk.becomes("direct");
    const elsewhere = internet.router({ subnet: "192.168.7" });
    internet.throttle(talk.reader.network, "400kbit");
    await talk.say("before");
    const transfer = talk.say(...numbered("x".repeat(1000), 600));
    await until("the transfer to begin", () => /Sent \d{5}/.test(internet.namespace.exec(["tc", "-s", "qdisc", "show", "dev", `site${talk.reader.network.lease.site}`])));
    talk.reader.moveTo(elsewhere);
    assert.ok(talk.sub.lines.length < talk.said.length);
    await transfer;
    await until("a direct link to the new place", async () => (await talk.link())?.address.startsWith(`${elsewhere.ip}:`));
  });
});

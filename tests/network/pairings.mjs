// Two users and a public node, in the lab of routers: the ways that they can be connected, and one talking to the other.
import { until } from "../support/alder.mjs";

/** @typedef {import("../support/internet.mjs").Internet} Internet */

export const TOPIC = "@open/talk";

const homes = (first, second = first) => (/** @type {Internet} */ internet) => [internet.router(first).host(), internet.router(second).host()];

/**
 * `hosts` makes the two. `path` is what their link ends up as, unless that depends on timing. `address` is what the other
 * end of a direct link must match.
 */
export const PAIRINGS = {
  "ports kept": { hosts: homes({}), path: "direct", address: /^198\.18\./ },
  "ports randomised on one side": { hosts: homes({}, { ports: "random" }), path: "relayed" },
  "ports randomised on both sides": { hosts: homes({ ports: "random" }), path: "relayed" },
  "stray SYNs answered with RST": { hosts: homes({ strays: "reset" }) },
  "two layers of NAT": {
    hosts: (internet) => [0, 1].map(() => internet.router({ subnet: "100.64.0" }).router().host()),
    path: "direct",
    address: /^198\.18\./,
  },
  "one side public": {
    hosts: (internet) => [internet.router({ ports: "random", strays: "reset" }).host(), internet.host()],
    path: "direct",
    address: /^(198\.18\.|\[2001:db8:)/,
  },
  "IPv6 firewalls": { hosts: homes({ ports: "random", ipv6: true }), path: "direct", address: /^\[2001:db8:/ },
  "one router": {
    hosts(internet) {
      const router = internet.router({ ports: "random" });
      return [router.host(), router.host()];
    },
    path: "direct",
    address: /^192\.168\.1\./,
  },
  "mappings that time out": { hosts: homes({ mappingSeconds: 8 }), path: "direct", address: /^198\.18\./ },
};

/** Starts a public node. It is no member of the topic, and no keeper. */
export async function startHub(/** @type {Internet} */ internet, /** @type {string[]} */ ...args) {
  const hub = internet.host();
  await hub.node(["--listen", ":4817", ...args]);
  return Object.assign(hub, { id: (await hub.json("status"))[0].node_id });
}

/** A plain `sub` and a plain `pub`, which know only the hubs and listen on loopback alone. */
export class Talk {
  said = [];

  constructor(hubs, writer, reader) {
    Object.assign(this, { hubs, writer, reader });
    this.peers = hubs.flatMap((hub) => ["--peer", hub.ip]);
  }

  async listen() {
    this.sub = this.reader.start([...this.peers, "sub", TOPIC]);
    await this.sub.waitForNote(/following/);
  }

  say(/** @type {string[]} */ ...texts) {
    this.pub ??= this.writer.start([...this.peers, "pub", TOPIC, "--lines"]);
    this.said.push(...texts);
    this.pub.child.stdin.write(`${texts.join("\n")}\n`);
    return this.sub.waitForLines(this.said.length);
  }

  /** A host's link to the other user, if it has one. */
  async link(host = this.writer) {
    return (await host.json("peers")).find((link) => this.hubs.every((hub) => link.node_id !== hub.id));
  }

  /** Waits until the link has that path, and gives it. */
  becomes(/** @type {string} */ path, host = this.writer, /** @type {number=} */ patienceMs) {
    const reached = async () => [await this.link(host)].find((link) => link?.path === path);
    return until(() => `a ${path} link for ${this.pub}\n${this.sub}`, reached, patienceMs);
  }
}

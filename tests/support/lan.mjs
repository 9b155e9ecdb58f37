// A LAN of test hosts: network namespaces on one bridge, which lies in a namespace of its own. Nothing leaves it.
import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { World } from "./alder.mjs";

const ip = (/** @type {string} */ line) => execFileSync("ip", line.split(" "));

export class Lan {
  #name = `alder-${randomBytes(4).toString("hex")}`;
  #hosts = 0;

  /** Gives null, and marks the test skipped, where namespaces cannot be made. */
  static open(/** @type {import("node:test").TestContext} */ t) {
    const lan = new Lan();
    if (spawnSync("ip", ["netns", "add", lan.#name]).status !== 0) {
      t.skip("network namespaces need root");
      return null;
    }
    lan.world = new World(t);
    lan.world.onClose(() => ip(`netns del ${lan.#name}`));
    ip(`-n ${lan.#name} link add name switch up type bridge mcast_snooping 0`);
    return lan;
  }

  /** A data folder whose commands run on a new host, with `ip` and the methods below. */
  host({ plugged = true } = {}) {
    const number = ++this.#hosts;
    const [name, port] = [`${this.#name}-${number}`, `port${number}`];
    ip(`netns add ${name}`);
    this.world.onClose(() => ip(`netns del ${name}`));
    ip(`-n ${name} link set lo up`);
    ip(`-n ${this.#name} link add name ${port} up master switch type veth peer name eth0 netns ${name}`);

    const prefix = ["ip", "netns", "exec", name];
    const host = Object.assign(this.world.folder(), {
      options: { prefix },
      ip: `10.77.0.${number}`,
      namespace: name,
      /** Brings its interface up, with just this address. */
      plug(address = host.ip) {
        ip(`-4 -n ${name} address flush dev eth0`);
        ip(`-n ${name} address add ${(host.ip = address)}/24 dev eth0`);
        ip(`-n ${name} link set eth0 up`);
      },
      /** Replaces the nftables rules for what comes in. */
      filter(/** @type {string[]} */ ...rules) {
        const chain = `chain input { type filter hook input priority 0; iif lo accept; ${rules.map((rule) => `${rule};`).join(" ")} }`;
        execFileSync(prefix[0], [...prefix.slice(1), "nft", "-f", "-"], { input: `flush ruleset\ntable inet test {\n${chain}\n}\n` });
      },
      /** Silently drops all that does not come from these hosts. */
      hearOnly(/** @type {{ip: string}[]} */ hosts) {
        host.filter(...hosts.map((other) => `ip saddr ${other.ip} accept`), "drop");
      },
      /** As behind a NAT: it dials out, and cannot be dialled. */
      refuseCalls: () => host.filter("tcp flags & (syn | ack) == syn drop"),
    });
    if (plugged) host.plug();
    return host;
  }
}

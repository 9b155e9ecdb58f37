// A small internet of network namespaces, with real routers: nftables masquerade and a stateful firewall. It has no
// way out. Public addresses are from 198.18.0.0/15 and 2001:db8::/32.
//
//   const internet = Internet.open(t);
//   const hub = internet.host();                              // public, at hub.ip
//   const laptop = internet.router({ ports: "random" }).host();
import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { BUILD, World } from "./alder.mjs";

/**
 * @typedef {object} RouterOptions
 * @property {"kept" | "random"} [ports] What becomes of a connection's source port.
 * @property {"drop" | "reset"} [strays] What a SYN gets that belongs to no connection.
 * @property {boolean} [ipv6] Its hosts also have global IPv6 addresses, behind the firewall alone.
 * @property {number} [mappingSeconds] How long it remembers a quiet connection.
 * @property {string} [subnet] The first three numbers of its LAN.
 *
 * @typedef {{ ip: string, gateway: string, ip6?: string, gateway6?: string, prefix6?: string }} Lease
 */

class Namespace {
  constructor(/** @type {World} */ world) {
    this.name = `alder-${randomBytes(5).toString("hex")}`;
    this.prefix = ["nsenter", `--net=/run/netns/${this.name}`];
    execFileSync("ip", ["netns", "add", this.name]);
    world.onClose(() => execFileSync("ip", ["netns", "del", this.name]));
  }

  ip(/** @type {string[]} */ ...lines) {
    this.exec(["ip", "-batch", "-"], `${lines.join("\n")}\n`);
  }

  exec(/** @type {string[]} */ argv, /** @type {string=} */ input) {
    return execFileSync(this.prefix[0], [...this.prefix.slice(1), ...argv], { input, encoding: "utf8" });
  }

  /** Also lets new IPv6 addresses be used at once. */
  tune(/** @type {Record<string, number>} */ settings = {}) {
    const lines = Object.entries({ "ipv6/conf/default/accept_dad": 0, ...settings }).map(([key, value]) => `echo ${value} >/proc/sys/net/${key}`);
    this.exec(["sh", "-ec", lines.join("\n")]);
  }

  /** Takes a lease into use on the interface `uplink`. */
  configure(/** @type {Lease} */ { ip, gateway, ip6, gateway6 }) {
    const ipv6 = ip6 ? [`address add ${ip6}/64 dev uplink`, `route add default via ${gateway6}`] : [];
    this.ip("link set lo up", "link set uplink up", `address add ${ip}/24 dev uplink`, `route add default via ${gateway}`, ...ipv6);
  }
}

const FORWARDING = { "ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1, "ipv4/conf/all/rp_filter": 0, "ipv4/conf/default/rp_filter": 0 };

/** What hosts and routers can be plugged into. A subclass has `attach`, which makes their uplink and gives a Lease. */
class Network {
  constructor(/** @type {World} */ world) {
    this.world = world;
    this.namespace = new Namespace(world);
  }

  /** A data folder whose commands run on a new host. It has `ip`, `namespace`, `network` and `moveTo(network)`. */
  host() {
    const namespace = new Namespace(this.world);
    namespace.tune();
    const plug = (/** @type {Network} */ network) => {
      host.lease = network.attach(namespace);
      Object.assign(host, { ip: host.lease.ip, network });
      namespace.configure(host.lease);
    };
    const host = Object.assign(this.world.folder(), {
      options: { prefix: namespace.prefix },
      namespace,
      moveTo(/** @type {Network} */ network) {
        namespace.ip("link del uplink");
        plug(network);
      },
    });
    plug(this);
    return host;
  }

  router(/** @type {RouterOptions} */ options = {}) {
    return new Router(this, options);
  }
}

class Router extends Network {
  #hosts = 1;
  #subnet;
  #prefix6;

  constructor(/** @type {Network} */ outside, /** @type {RouterOptions} */ { ports = "kept", strays = "drop", ipv6 = false, mappingSeconds, subnet = "192.168.1" }) {
    super(outside.world);
    const refusal = strays === "drop" ? "drop" : "reject with tcp reset";
    this.namespace.exec(["nft", "-f", "-"], `table inet router {
      chain translate { type nat hook postrouting priority srcnat; oifname uplink meta nfproto ipv4 masquerade ${ports === "random" ? "fully-random" : ""}; }
      chain guard { ct state invalid drop; iifname uplink ct state new meta l4proto tcp ${refusal}; }
      chain input { type filter hook input priority filter; meta l4proto tcp jump guard; }
      chain forward { type filter hook forward priority filter; jump guard; }
    }\n`);
    this.namespace.tune(FORWARDING);
    if (mappingSeconds) this.forgetAfter(mappingSeconds);
    this.network = outside;
    this.lease = outside.attach(this.namespace);
    this.ip = this.lease.ip;
    this.namespace.configure(this.lease);
    this.#subnet = subnet;
    this.#prefix6 = ipv6 ? this.lease.prefix6 : undefined;
    this.namespace.ip("link add name lan up type bridge mcast_snooping 0", `address add ${subnet}.1/24 dev lan`, ...(ipv6 ? [`address add ${this.#prefix6}::1/64 dev lan`] : []));
  }

  attach(/** @type {Namespace} */ other) {
    const number = ++this.#hosts;
    this.namespace.ip(`link add name port${number} up master lan type veth peer name uplink netns ${other.name}`);
    const ipv6 = this.#prefix6 && { ip6: `${this.#prefix6}::${number}`, gateway6: `${this.#prefix6}::1` };
    return { ip: `${this.#subnet}.${number}`, gateway: `${this.#subnet}.1`, ...ipv6 };
  }

  /** Sets how long a connection may be quiet, from its next packet on. Later packets of a forgotten one are dropped. */
  forgetAfter(/** @type {number} */ seconds) {
    this.namespace.tune({ "netfilter/nf_conntrack_tcp_timeout_established": seconds, "netfilter/nf_conntrack_tcp_loose": 0 });
  }

  /** How many TCP connections it remembers. */
  get mappings() {
    return this.namespace.exec(["cat", "/proc/net/nf_conntrack"]).split("\n").filter((line) => line.includes("ESTABLISHED")).length;
  }
}

export class Internet extends Network {
  #sites = 0;

  /** Gives null, and marks the test skipped, where routers cannot be made. */
  static open(/** @type {import("node:test").TestContext} */ t) {
    if (spawnSync("unshare", ["--net", "nft", "add", "table", "inet", "test"]).status === 0) return new Internet(new World(t));
    t.skip("routers in network namespaces need root and nft");
    return null;
  }

  constructor(/** @type {World} */ world) {
    super(world);
    this.namespace.tune(FORWARDING);
  }

  attach(/** @type {Namespace} */ other) {
    const site = ++this.#sites;
    const lease = { site, ip: `198.18.${site}.2`, gateway: `198.18.${site}.1`, ip6: `2001:db8:${site}::2`, gateway6: `2001:db8:${site}::1`, prefix6: `2001:db8:${site}:1` };
    this.namespace.ip(
      `link add name site${site} up type veth peer name uplink netns ${other.name}`,
      `address add ${lease.gateway}/24 dev site${site}`,
      `address add ${lease.gateway6}/64 dev site${site}`,
      `route add ${lease.prefix6}::/64 via ${lease.ip6}`,
    );
    return lease;
  }

  /** Drops all between two public hosts or outermost routers, until the function that it gives is called. */
  block(/** @type {{ ip: string }} */ a, /** @type {{ ip: string }} */ b) {
    const rules = [`from ${a.ip} to ${b.ip} blackhole`, `from ${b.ip} to ${a.ip} blackhole`];
    this.namespace.ip(...rules.map((rule) => `rule add ${rule}`));
    return () => this.namespace.ip(...rules.map((rule) => `rule del ${rule}`));
  }

  /** Limits what one of them receives, to a rate such as "1mbit". */
  throttle(/** @type {{ lease: { site: number } }} */ { lease: { site } }, /** @type {string} */ rate) {
    this.namespace.exec(`tc qdisc add dev site${site} root tbf rate ${rate} burst 16k latency 200ms`.split(" "));
  }

  /** Holds up all that a public host or an outermost router sends. A round trip takes the sum of its two ends' delays. */
  async delay(/** @type {{ lease: { site: number } }} */ { lease: { site } }, /** @type {number} */ delayMs) {
    this.namespace.ip(`tuntap add mode tun name delay${site}`, `link set delay${site} up`);
    await this.world.start([...this.namespace.prefix, join(BUILD, "tests", "delay_line"), `delay${site}`, `${delayMs}`]).waitForLines(1);
    const diversion = `route add default dev delay${site} table ${1000 + site}\nrule add iif site${site} lookup ${1000 + site}\n`;
    for (const family of ["-4", "-6"]) this.namespace.exec(["ip", family, "-batch", "-"], diversion);
  }
}

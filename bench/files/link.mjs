// A second network namespace, behind a link whose upload is limited. It has no other way out.
import { readlinkSync } from "node:fs";
import { until } from "../../tests/support/alder.mjs";

export const [NEAR, FAR] = ["198.18.0.1", "198.18.0.2"];

/** The link queues up to a second of data, as a home router can. Commands run at FAR under `prefix`. */
export async function limitedLink(/** @type {import("../../tests/support/alder.mjs").World} */ world, /** @type {number} */ megabits) {
  const { pid } = world.start(["unshare", "--net", "sleep", "infinity"]).child;
  await until("the namespace", () => readlinkSync(`/proc/${pid}/ns/net`) !== readlinkSync("/proc/self/ns/net"));
  const prefix = ["nsenter", `--net=/proc/${pid}/ns/net`];
  const near = `near${pid}`;
  await world.run(["ip", "-batch", "-"], { input: `link add ${near} type veth peer name far netns ${pid}\naddress add ${NEAR}/24 dev ${near}\nlink set ${near} up\n` });
  await world.run([...prefix, "ip", "-batch", "-"], { input: `link set lo up\naddress add ${FAR}/24 dev far\nlink set far up\n` });
  await world.run([...prefix, "tc", "qdisc", "add", "dev", "far", "root", "tbf", "rate", `${megabits}mbit`, "burst", "16kb", "latency", "1s"]);
  world.onClose(() => world.run(["ip", "link", "delete", near], { code: null }));
  /** Bytes on the wire from FAR so far, with all headers. */
  const uploaded = async () => JSON.parse((await world.run([...prefix, "tc", "-s", "-j", "qdisc", "show", "dev", "far"])).stdout)[0].bytes;
  return { prefix, uploaded };
}

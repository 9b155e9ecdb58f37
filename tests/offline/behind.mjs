// A member that publishes while it is away for longer than its topic retains.
import { numbered, until } from "../support/alder.mjs";

/** `away` holds three events that `home` and its witness are now too far on to take, and runs no node. */
export async function awayTooLong(/** @type {import("../support/alder.mjs").World} */ world) {
  const [home, away] = [await world.node(), world.folder()];
  const topic = await home.line("topic", "create", "sensors", "--allow", "anyone", "--retain", "200K");
  const witness = await world.node("--peer", home.address);
  await witness.run(["sync", topic]);
  await away.run(["sync", topic, "--peer", home.address, "--listen", "127.0.0.1:0"]);
  const [old] = await away.publish(topic, ["one", "two", "three"], "--offline");
  const passTheWindow = async () => {
    for (let i = 0; i < 6; i++) await home.publish(topic, numbered("x".repeat(5000), 10), "--wait", "1", "--timeout", "170");
  };
  await passTheWindow();
  for (const member of [home, witness]) await until("a floor", async () => Date.parse((await member.show(topic)).floor) > 0);
  return { home, away, topic, old, passTheWindow };
}

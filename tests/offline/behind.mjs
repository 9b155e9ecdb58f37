// A member that publishes while it is away for longer than its topic retains.
import { numbered, until } from "../support/alder.mjs";

/**
 * `away` holds three events that `home` and its witness are now too far on to take, and runs no node.
 * @param {import("../support/alder.mjs").World} world
 * @param {{ barred?: boolean }} options With `barred`, `away` is no longer let publish.
 */
export async function awayTooLong(world, { barred = false } = {}) {
  const [home, away] = [await world.node(), world.folder()];
  const publisher = barred ? await away.line("id") : "anyone";
  const topic = await home.line("topic", "create", "sensors", "--allow", publisher, "--retain", "200K");
  const witness = await world.node("--peer", home.address);
  await witness.run(["sync", topic]);
  await away.run(["sync", topic, "--peer", home.address, "--listen", "127.0.0.1:0"]);
  const late = await away.publish(topic, ["one", "two", "three"], "--offline");
  if (barred) await home.run(["topic", "update", topic, "--remove", publisher]);
  const passTheWindow = async () => {
    for (let i = 0; i < 6; i++) await home.publish(topic, numbered("x".repeat(5000), 10), "--wait", "1", "--timeout", "170");
  };
  await passTheWindow();
  for (const member of [home, witness]) await until("a floor", async () => Date.parse((await member.show(topic)).floor) > 0);
  const outliveAnAge = async () => {
    await home.run(["topic", "update", topic, "--retain", "1s"]);
    const [last] = await home.publish(topic, ["last"], "--wait", "1", "--timeout", "170");
    await until("a second to pass", async () => (await home.run(["get", last], { code: null })).code === 1);
  };
  return { home, witness, away, topic, late, passTheWindow, outliveAnAge };
}

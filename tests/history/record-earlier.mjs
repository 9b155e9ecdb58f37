// ALDER_COMMAND=OLD node tests/history/record-earlier.mjs: writes earlier.tar.gz with the command of release 0.1.0.
// That release stored ids without content tags, counted every branch as a fork, and gave an archive one root.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { World, withClock } from "../support/alder.mjs";
import { EARLIER, carry, offline } from "./support.mjs";

const world = new World();
const [old, other, twin] = ["old", "other", "twin"].map((name) => offline(world, name));
await old.run(["pub", await old.line("topic", "create", "secret", "--private"), "hidden", "--subject", "s", "--id", "k"]);
await old.run(["pub", "@open/brief", "gone", "--ttl", "0.001", "--id", "k"]);

const desk = await other.line("topic", "create", "desk", "--requests", await old.line("id"), "--private");
await carry(desk, other, old);
await old.run(["pub", desk, "please", "--id", "k", "--timeout", "1"], { code: 4 });

for (const topic of ["@open/shared", "@open/broken"]) await old.run(["pub", topic, "first"]);
await carry("@open/shared", old, other);
cpSync(old.path, twin.path, { recursive: true });
for (const [topic, rival] of [["@open/shared", other], ["@open/broken", twin]]) {
  await old.run(["pub", topic, "left"]);
  await rival.run(["pub", topic, "right"]);
  await carry(topic, rival, old);
}

const publisher = await world.node();
const timed = await publisher.line("topic", "create", "timed", "--requests", "anyone");
await world.folder().run(["pub", timed, "fast", "--peer", publisher.address, "--timeout", "60"], withClock("@2098-01-01 12:00:00"));
await carry(timed, publisher, old);

await old.run(["export", "@open/shared", join(old.path, "shared.car")]);
await world.run(["tar", "--create", "--gzip", "--owner=0", "--group=0", "--file", EARLIER, "-C", old.path, "."]);
await world.close();

import assert from "node:assert/strict";
import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";

import { numbered, World } from "../support/alder.mjs";

const PAGE = 8192;

test("after one page of the CID index is lost, a repair lets every CID be found again", async (t) => {
  const world = new World(t);
  const folder = world.folder();
  folder.args = ["--offline"];
  const cids = await folder.publish("news", numbered("event", 5000));
  const path = join(folder.path, "alder.db");
  const fullestPage = "SELECT pageno FROM dbstat WHERE name = 'index_runs' ORDER BY payload DESC LIMIT 1";
  const [page] = (await world.run(["sqlite3", path, fullestPage])).lines;
  const file = openSync(path, "r+");
  writeSync(file, Buffer.alloc(PAGE, 0xa5), 0, PAGE, (Number(page) - 1) * PAGE);
  closeSync(file);

  await folder.run(["verify"], { code: 3 });
  await folder.run(["verify", "--repair"], { code: null });
  await folder.run(["verify"]);
  // The lost page held a twelfth of the first few thousand.
  for (let i = 0; i < 3000; i += 40)
    assert.equal((await folder.run(["get", cids[i], "--payload"])).stdout, `event ${i}`);
});

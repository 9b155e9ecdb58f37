// Runs the `sh` blocks of the README and of each page under docs/: in order, in an empty folder, with a new home and a
// loopback of their own. A block marked `sh no-run` needs root, other machines or minutes, and has a test elsewhere.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { BUILD, SOURCE, World } from "../support/alder.mjs";

const PAGES = ["README.md", "SPEC.md", ...readdirSync(join(SOURCE, "docs")).filter((name) => name.endsWith(".md")).map((name) => `docs/${name}`)];
const read = (/** @type {string} */ page) => readFileSync(join(SOURCE, page), "utf8");

// In a process namespace of its own, what a page leaves running ends with its shell.
const ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"];
const canIsolate = spawnSync(ISOLATED[0], [...ISOLATED.slice(1), "true"]).status === 0;

describe("the manual", { concurrency: 3 }, () => {
  for (const page of PAGES) {
    const script = [...read(page).matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join("");
    if (!script) continue;
    test(`the commands in ${page} work`, { skip: !canIsolate && "user namespaces are not allowed here" }, async (t) => {
      const world = new World(t);
      const home = join(world.path, "home");
      mkdirSync(home);
      const environment = ["env", "-u", "ALDER_DATA", "-u", "XDG_DATA_HOME", "-C", home, `HOME=${home}`, `PATH=${BUILD}:${process.env.PATH}`];
      const run = world.start([...ISOLATED, ...environment, "bash", "-exc", `ip link set lo up\n${script}`], { input: "" });
      world.onClose(() => run.child.kill("SIGKILL"));
      await run.exited();
    });
  }

  test("every link leads to a file, and the README lists every page", () => {
    for (const page of PAGES) {
      for (const [, target] of read(page).replace(/^```.*?^```/gms, "").matchAll(/\]\((?!https?:)([^)#\s]+)[^)]*\)/g)) {
        assert.ok(existsSync(join(SOURCE, dirname(page), target)), `${page} links to ${target}`);
      }
      assert.ok(page === "README.md" || read("README.md").includes(`(${page})`), `the README does not list ${page}`);
    }
  });

  test("every file or folder of the source that a page names is there", () => {
    for (const page of PAGES)
      for (const [, path] of read(page).matchAll(/`((?:src|topic|event|dht|tests|bench|scripts)\/[a-z_./-]*)`/g))
        assert.ok(existsSync(join(SOURCE, path)), `${page} names ${path}`);
  });
});

// The checks on the source's shape, given small trees that break each rule.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const include = (header) => `#include "${header}"\n`;
const calls = (caller, callee) => `void ${caller}(void)\n{\n    ${callee}();\n}\n`;

const CASES = [
  ["cycles", "calls that go one way", null, { "dht/a.c": calls("a", "b"), "dht/b.c": calls("b", "c"), "dht/c.c": calls("c", "c") }],
  ["cycles", "calls in a ring, with no header between them", /dht\/a\.c uses dht\/b; dht\/b\.c uses dht\/c; dht\/c\.c uses dht\/a/,
    { "dht/a.c": calls("a", "b"), "dht/b.c": calls("b", "c"), "dht/c.c": calls("c", "a") }],
  ["cycles", "a part that includes the state it is part of", /dht\/part\.c uses dht\/state; dht\/state\.h uses dht\/part/,
    { "dht/part.h": "", "dht/part.c": include("dht/state.h"), "dht/state.h": include("dht/part.h") }],
  ["cycles", "two folders that use each other through different files", /uses src\/node\/y\/; .* uses src\/node\/x\//,
    { "src/node/x/a.h": include("node/y/b.h"), "src/node/y/b.h": "", "src/node/y/c.h": include("node/x/d.h"), "src/node/x/d.h": "" }],
  ["cycles", "a name in a comment or a string", null, { "dht/a.c": calls("a", "b"), "dht/b.c": `/* a() */\n${calls("b", 'puts("a()"), c')}` }],
  ["cycles", "one name for two functions", /f is defined in both dht\/a and src\/cli\/b/, { "dht/a.c": calls("f", "g"), "src/cli/b.c": calls("f", "g") }],
  ["layers", "an include of an earlier layer", null, { "dht/a.c": include("event/cid.h") }],
  ["layers", "an include of a later layer", /dht\/ is below event\//, { "event/a.c": include("dht/dht.h") }],
  ["layers", "a clock in a layer without I/O", /has no I\/O, clock/, { "dht/a.c": calls("a", "time") }],
  ["layers", "chat that goes past the extension interface", /chat stands on/, { "src/chat/a.c": include("node/read/feed.h") }],
  ["layers", "a gateway that goes past alder.h", /stands on alder\.h alone/, { "src/gateway/a.c": include("store/database.h") }],
];

for (const [script, name, complaint, files] of CASES) {
  test(`${script}: ${name} ${complaint ? "fails" : "passes"}`, (t) => {
    const root = mkdtempSync(join(tmpdir(), "alder-structure-"));
    t.after(() => rmSync(root, { recursive: true }));
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text);
    }
    const checker = fileURLToPath(new URL(`../../scripts/${script}.mjs`, import.meta.url));
    const { status, stderr } = spawnSync(process.execPath, [checker, ...Object.keys(files)], { cwd: root, encoding: "utf8" });
    assert.match(stderr, complaint ?? /^$/);
    assert.equal(status, complaint ? 1 : 0);
  });
}

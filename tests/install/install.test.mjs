// The ways in which a user gets alder, each followed by the main job, outside the checkout.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { BUILD, SANITIZED, SOURCE, World } from "../support/alder.mjs";

const packaged = { skip: SANITIZED && "a sanitized build is not for installing" };

/** The example publishes on a node of its own; an `alder node` that was already running must end with the event. */
async function mainJob(world, hello, options = {}) {
  const node = await world.node();
  await node.run(["topic", "join", "@open/hello"]);
  const folder = world.folder();
  assert.match((await world.run([hello, folder.path, node.address], options)).stdout, /^\S+Z hello, world\n$/);
  await folder.run(["sync", "@open/hello", "--listen", "127.0.0.1:0"]);
  assert.deepEqual((await node.run(["log", "@open/hello"])).lines, ["hello, world"]);
}

/** Builds the user's project in tests/install/consumer, and runs both of its programs. */
async function consume(world, ...cmakeOptions) {
  const [project, build] = [join(world.path, "project"), join(world.path, "project/build")];
  cpSync(join(SOURCE, "tests/install/consumer"), project, { recursive: true });
  cpSync(join(SOURCE, "examples/hello.c"), join(project, "hello.c"));
  await world.run(["cmake", "-S", project, "-B", build, ...cmakeOptions]);
  const building = world.start(["cmake", "--build", build, "--parallel", `${availableParallelism()}`], { input: "" });
  await (await building.closed).exited();
  for (const library of ["static", "alder"]) await mainJob(world, join(build, `hello_${library}`));
}

test("the example works with both libraries, which export only alder_ names", async (t) => {
  const world = new World(t);
  for (const library of ["static", "alder"]) await mainJob(world, join(BUILD, `tests/hello_${library}`));

  const headers = ["alder.h", "alder_chat.h"].map((name) => readFileSync(join(SOURCE, "src/include", name), "utf8")).join("");
  const declared = [...headers.matchAll(/^\w[\w *]*\b(alder_\w+)\(/gm)].map(([, name]) => name);
  for (const [flag, library] of [["--dynamic", "libalder.so.0"], ["--extern-only", "libalder.a"]]) {
    const symbols = await world.run(["nm", flag, "--defined-only", "--format=just-symbols", join(BUILD, library)]);
    assert.deepEqual(symbols.lines.filter((name) => /^[a-z]\w*$/i.test(name)).sort(), declared.sort());
  }
});

test("the .deb installs, and its command, libraries and package files work", packaged, async (t) => {
  const world = new World(t);
  await world.run(["cpack", "--config", join(BUILD, "CPackConfig.cmake"), "-B", world.path]);
  const deb = join(world.path, readdirSync(world.path).find((name) => name.endsWith(".deb")));
  assert.match((await world.run(["dpkg-deb", "--field", deb, "Depends"])).stdout, /libsodium/);

  // Into a root of its own and without running ldconfig, so the machine stays as it is.
  // The libraries that it depends on are the machine's.
  const root = join(world.path, "root");
  mkdirSync(join(root, "var/lib/dpkg/updates"), { recursive: true });
  writeFileSync(join(root, "var/lib/dpkg/status"), "");
  await world.run(["dpkg", `--root=${root}`, `--log=${root}/log`, "--force-depends,not-root,bad-path", "--path-include=*", "--unpack", deb]);
  const usr = join(root, "usr");
  for (const path of ["share/man/man1/alder.1", "share/bash-completion/completions/alder", "lib/systemd/system/alder@.service"]) {
    assert.match(readFileSync(join(usr, path), "utf8"), /alder/);
  }
  assert.match((await world.run([join(usr, "share/doc/alder/examples/tour.sh"), join(usr, "bin/alder")])).stdout, /all is sound/);

  const hello = join(world.path, "hello");
  const env = { PKG_CONFIG_PATH: join(usr, "lib/pkgconfig"), LD_LIBRARY_PATH: join(usr, "lib") };
  await world.run(["sh", "-c", 'cc "$0" $(pkg-config --cflags --libs alder) -o "$1"', join(usr, "share/doc/alder/examples/hello.c"), hello], { env });
  await mainJob(world, hello, { env });
  await consume(world, `-DCMAKE_PREFIX_PATH=${usr}`);
});

test("FetchContent builds it from a git URL", packaged, async (t) => {
  const world = new World(t);
  // A repository of the tree as it is now, committed or not.
  const repository = join(world.path, "alder");
  for (const path of ["CMakeLists.txt", "cmake", "event", "dht", "topic", "src"]) cpSync(join(SOURCE, path), join(repository, path), { recursive: true });
  const git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"];
  for (const command of ["init --initial-branch=main", "add .", "commit --message=tree"]) await world.run([...git, ...command.split(" ")]);
  await consume(world, `-DALDER_URL=file://${repository}`);
});

test("systemd accepts the unit", { skip: spawnSync("systemd-analyze", ["--version"]).status !== 0 && "no systemd" }, async (t) => {
  const world = new World(t);
  const unit = join(world.path, "alder@sailor.service");
  writeFileSync(unit, readFileSync(join(SOURCE, "packaging/alder@.service"), "utf8").replace("ExecStart=alder", `ExecStart=${BUILD}/alder`));
  assert.equal((await world.run(["systemd-analyze", "verify", "--man=no", unit])).stderr, "");
});

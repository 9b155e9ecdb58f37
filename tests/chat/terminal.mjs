// `alder chat` in a real terminal: a tmux server of the test's own.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { ALDER, until } from "../support/alder.mjs";

export const NO_TMUX = spawnSync("tmux", ["-V"]).error ? "tmux is not installed" : false;

export class Terminal {
  /** Starts `alder chat` on a folder. Its stderr and then its exit code go to files beside the folder. */
  constructor(/** @type {import("../support/alder.mjs").Folder} */ folder, /** @type {string[]} */ args, { columns = 100, rows = 24 } = {}) {
    this.base = `${folder.path}-terminal`;
    this.world = folder.world;
    const script = 'base=$1; shift; "$@" 2>"$base.err"; echo $? >"$base.code"';
    const environment = Object.entries(folder.options.env ?? {}).map((pair) => pair.join("="));
    const chat = ["env", ...environment, ALDER, "-d", folder.path, ...folder.args, "--listen", "127.0.0.1:0", "chat", ...args];
    this.started = this.tmux("-f", "/dev/null", "new-session", "-d", "-x", `${columns}`, "-y", `${rows}`, "sh", "-c", script, "sh", this.base, ...chat);
    this.world.onClose(() => spawnSync("tmux", ["-S", `${this.base}.socket`, "kill-server"]));
  }

  async tmux(/** @type {string[]} */ ...args) {
    await this.started;
    return (await this.world.run(["tmux", "-u", "-S", `${this.base}.socket`, ...args], { env: { TMUX: "" } })).stdout;
  }

  screen() {
    return this.tmux("capture-pane", "-p");
  }

  type(/** @type {string} */ text) {
    return this.tmux("send-keys", "-l", "--", text);
  }

  press(/** @type {string[]} */ ...keys) {
    return this.tmux("send-keys", ...keys);
  }

  async say(/** @type {string} */ text) {
    await this.type(text);
    await this.press("Enter");
  }

  /** Waits until the screen matches, or with `present` false until it does not, and gives it. */
  async shows(/** @type {RegExp} */ pattern, present = true) {
    let screen = "";
    await until(() => `${present ? "" : "no "}${pattern} on\n${screen}`, async () => pattern.test((screen = await this.screen())) === present);
    return screen;
  }

  /** Gives its exit code and what it wrote to stderr. */
  async quit() {
    await this.press("C-c");
    const code = await until("chat to exit", () => existsSync(`${this.base}.code`) && readFileSync(`${this.base}.code`, "utf8"));
    return { code: Number(code), stderr: readFileSync(`${this.base}.err`, "utf8") };
  }
}

// The steps with devices, through the HTTP gateway.
import assert from "node:assert/strict";
import { test } from "node:test";
import { bearer, gateway, topicPath } from "../gateway/support.mjs";
import { World } from "../support/alder.mjs";

const DEVICES = "/api/v1/devices";

test("an admin adds, lists and revokes devices and detaches the root, and nobody else does", async (t) => {
  const world = new World(t);
  const [home, work] = await Promise.all([gateway(world), gateway(world)]);
  const post = (node, path, body) => node.ok(path, { ...node.owner, body });
  const { request } = await post(work, "/api/v1/identity/request", { as: "alice" });
  const { certificate } = await post(home, DEVICES, { name: "my desk", request });
  assert.deepEqual(await post(work, "/api/v1/identity/accept", { as: "alice", certificate }), { peer: await home.folder.line("id") });
  await home.refuses(400, /not a device's request/, DEVICES, { ...home.owner, body: { name: "x", request: certificate } });

  const token = bearer(await home.folder.line("token", "create"));
  const steps = [[DEVICES], [DEVICES, { body: { name: "x", request } }], [`${DEVICES}/x`, { method: "DELETE" }]];
  for (const step of ["request", "accept", "detach"]) steps.push([`/api/v1/identity/${step}`, { body: {} }]);
  for (const [path, options] of steps) await home.refuses(403, /admin/, path, { ...token, ...options });

  const revoke = { ...home.owner, method: "DELETE" };
  await home.ok(`${DEVICES}/my%20desk`, revoke);
  await home.refuses(404, /no device named/, `${DEVICES}/watch`, revoke);
  await post(home, "/api/v1/identity/detach", { key: await home.folder.line("id", "export"), name: "home" });
  await home.refuses(403, /needs the root key/, `${DEVICES}/home`, revoke);
  const { devices } = await home.ok(DEVICES, home.owner);
  assert.deepEqual(devices.map((each) => [each.name, each.revoked, each.this]), [["home", false, true], ["my desk", true, false]]);

  await post(home, topicPath("@open/news", "/events"), { text: "hello" });
  assert.equal((await home.ok(topicPath("@open/news", "/history"), home.owner)).events[0].device, devices[0].id);
});

// Uploads and downloads over HTTP.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";
import { Gateway, bearer, endpoint, gateway, topicPath } from "../gateway/support.mjs";
import { World, until } from "../support/alder.mjs";
import { MIB } from "../support/disk.mjs";
import { LEAF, assertSame, sample, shelved, shelvedBytes } from "./samples.mjs";

const TOPIC = "@open/files";
const SOONER_THAN_IDLE_MS = 60_000;
const uploadPath = (query = {}, topic = TOPIC) => topicPath(topic, `/files?${new URLSearchParams(query)}`);

function begin(node, path, options = {}) {
  const sending = request({ ...endpoint(node.http), agent: node.agent, path, ...options }).on("error", () => {});
  return Object.assign(sending, { answered: once(sending, "response").then(([response]) => response, () => null) });
}

async function finish(sending) {
  const response = await sending.answered;
  const bytes = Buffer.concat(await response.toArray());
  const isJson = response.headers["content-type"] === "application/json" && bytes.length > 0;
  return { status: response.statusCode, headers: response.headers, bytes, ...(isJson && JSON.parse(bytes)) };
}

const post = (node, path, bytes, { headers = {} } = {}) => finish(begin(node, path, { method: "POST", headers }).end(bytes));
const get = (node, cid, options = {}) => finish(begin(node, `/api/v1/files/${cid}`, options).end());
const idle = (node) => until("no transfer", async () => (await node.metric("uploads")) + (await node.metric("downloads")) === 0, SOONER_THAN_IDLE_MS);

test("files over HTTP", async (t) => {
  const world = new World(t);
  const node = await gateway(world, "[gateway]\nmax-file = 20M\n");
  const { bytes } = sample(world, 12 * MIB + 3);
  const query = { name: "clip.webm", text: "look", subject: "a/b", "header.k": "v", ttl: 3600 };
  const { cid } = await post(node, uploadPath(query), bytes);

  await t.test("an upload larger than any other body is an event with a file", async () => {
    const [event] = await node.folder.log(TOPIC);
    assert.deepEqual([event.cid, event.text, event.subject, event.headers, event.ttl], [cid, "look", "a/b", { k: "v" }, 3600]);
    assert.deepEqual(event.file, { name: "clip.webm", size: bytes.length, type: "video/webm" });
    const whole = await get(node, cid);
    assertSame(whole.bytes, bytes);
    assert.deepEqual([whole.status, whole.headers.etag, whole.headers["accept-ranges"]], [200, `"${cid}"`, "bytes"]);
  });

  await t.test("bodies that are chunked, empty, announced or repeated", async () => {
    const part = bytes.subarray(0, 600_000);
    for (const headers of [{}, { "transfer-encoding": "chunked" }])
      for (const body of [part, Buffer.alloc(0)]) assertSame((await get(node, (await post(node, uploadPath(), body, { headers })).cid)).bytes, body);
    const asking = begin(node, uploadPath({ id: "k" }), { method: "POST", headers: { expect: "100-continue", "content-length": part.length } });
    await once(asking, "continue");
    assert.equal((await finish(asking.end(part))).cid, (await post(node, uploadPath({ id: "k" }), part)).cid);
    assert.equal((await post(node, uploadPath({ id: "k" }), bytes.subarray(1, 600_001))).status, 409);
  });

  await t.test("ranges, HEAD and validators", async () => {
    const size = bytes.length;
    const parts = { "0-0": [0, 0], [`${LEAF - 1}-${5 * LEAF}`]: [LEAF - 1, 5 * LEAF], [`${size - 2}-`]: [size - 2, size - 1], "-7": [size - 7, size - 1], [`${size - 1}-${"9".repeat(30)}`]: [size - 1, size - 1] };
    for (const [range, [first, last]] of Object.entries(parts)) {
      const answer = await get(node, cid, { headers: { range: `bytes=${range}`, "if-range": `"${cid}"` } });
      assert.deepEqual([answer.status, answer.headers["content-range"]], [206, `bytes ${first}-${last}/${size}`]);
      assertSame(answer.bytes, bytes.subarray(first, last + 1));
    }
    for (const range of [`${size}-`, "-0", `${"9".repeat(30)}-`]) {
      const answer = await get(node, cid, { headers: { range: `bytes=${range}` } });
      assert.deepEqual([answer.status, answer.headers["content-range"], answer.bytes.length], [416, `bytes */${size}`, 0]);
    }
    const ignored = ["bytes=5-4", "bytes=0-1,3-4", "lines=0-1", "bytes=-", "bytes=", "bytes=x-"].map((range) => ({ range }));
    for (const headers of [{}, ...ignored, { range: "bytes=0-1", "if-range": '"other"' }]) {
      const answer = await get(node, cid, { method: "HEAD", headers });
      assert.deepEqual([answer.status, answer.headers["content-length"], answer.bytes.length], [200, `${size}`, 0]);
    }
    assert.equal((await get(node, cid, { headers: { "if-none-match": `"x", "${cid}"` } })).status, 304);
  });

  await t.test("no name or type makes a page, a path or a header", async () => {
    const cases = [
      [{ name: "a.png" }, "image/png", 'inline; filename="a.png"; filename*=UTF-8\'\'a.png'],
      [{ type: "TEXT/plain;charset=utf-7\r\nSet-Cookie: a=b" }, "text/plain; charset=utf-8", /^inline; filename="file"/],
      [{ name: '..\\../.a"\r\nSet-Cookie: é\u202e;.html' }, "application/octet-stream", 'attachment; filename="a___Set-Cookie_ ____.html"; filename*=UTF-8\'\'a___Set-Cookie_%20%C3%A9__.html'],
      [{ name: "é".repeat(127) }, "application/octet-stream", /^attachment;.*''(%C3%A9){127}$/],
      ...["text/html", "image/svg+xml", "application/pdf", "text/javascript", "image/png,text/html", "image/pn"].map((type) => [{ type }, "application/octet-stream", /^attachment;/]),
    ];
    for (const [labels, type, disposition] of cases) {
      const { headers } = await get(node, (await post(node, uploadPath(labels), "<script>alert(1)</script>")).cid);
      assert.deepEqual([headers["content-type"], headers["x-content-type-options"], headers["set-cookie"]], [type, "nosniff", undefined]);
      assert.equal(headers["content-security-policy"], "default-src 'none'; sandbox");
      assert[typeof disposition === "string" ? "equal" : "match"](headers["content-disposition"], disposition);
    }
    assert.match((await get(node, `${cid}?download=true`, { method: "HEAD" })).headers["content-disposition"], /^attachment/);
  });

  await t.test("a refused or abandoned upload leaves nothing", async () => {
    const before = shelved(node.folder);
    const refusals = [
      [413, /max-file/, uploadPath(), { "content-length": 20 * MIB + 1 }],
      [400, /not a form/, uploadPath(), { "content-type": "multipart/form-data; boundary=x" }],
      [400, /parent/, uploadPath({ parent: "x" })],
      [403, /identity/, uploadPath({ as: "other" })],
      [413, /name is 256 bytes/, uploadPath({ name: "n".repeat(256) })],
    ];
    for (const [status, cause, path, headers] of refusals) {
      const answer = await finish(begin(node, path, { method: "POST", headers: { expect: "100-continue", "content-length": 5, ...headers } }));
      assert.equal(answer.status, status, answer.error);
      assert.match(answer.error, cause);
    }
    const long = await post(node, uploadPath(), Buffer.alloc(21 * MIB), { headers: { "transfer-encoding": "chunked" } });
    assert.deepEqual([long.status, /max-file/.test(long.error)], [413, true]);
    await idle(node);
    const held = shelvedBytes(node.folder);
    const abandoned = begin(node, uploadPath(), { method: "POST" });
    abandoned.write(bytes.subarray(0, MIB));
    await until("a part on disk", () => shelvedBytes(node.folder) > held);
    await node.process.suspend(); // So that it finds the last bytes and the hang-up together.
    await new Promise((resolve) => abandoned.write("x", resolve));
    await once(abandoned.socket.destroy(), "close");
    node.process.child.kill("SIGCONT");
    await idle(node);
    assert.deepEqual(shelved(node.folder), before);
  });

  await t.test("an event without a file is not found", async () => {
    await node.refuses(404, /names no file/, `/api/v1/files/${await node.folder.line("pub", TOPIC, "text")}`);
    await node.refuses(400, /CID|cid/, "/api/v1/files/..%2Falder.db");
    const gone = (await post(node, uploadPath(), "x")).cid;
    const before = shelved(node.folder).length;
    await node.folder.run(["delete", TOPIC, gone]);
    await until("its removal", () => shelved(node.folder).length < before);
    await node.refuses(404, /deleted/, `/api/v1/files/${gone}`);
  });

  await t.test("a deletion cuts a download short", async () => {
    const doomed = (await post(node, uploadPath(), Buffer.concat([bytes, bytes.subarray(0, 7 * MIB)]))).cid;
    const before = shelved(node.folder).length;
    const stalled = await begin(node, `/api/v1/files/${doomed}`).end().answered;
    await node.folder.run(["delete", TOPIC, doomed]);
    await until("its removal", () => shelved(node.folder).length < before);
    await assert.rejects(stalled.toArray(), /aborted/);
  });

  await t.test("an admin chooses which files are fetched unasked", async () => {
    for (const files of ["all", 5000, "none"]) assert.equal((await node.ok("/api/v1/join", { ...node.owner, body: { topic: TOPIC, files } })).fetches_files, files);
    await node.refuses(400, /files must be/, "/api/v1/join", { ...node.owner, body: { topic: TOPIC, files: "1M" } });
    await node.refuses(403, /admin/, "/api/v1/join", { body: { topic: TOPIC, files: "all" } });
  });

  await t.test("clients that stall hold up neither others nor a stop", async () => {
    const stalled = await Promise.all([0, 1].map(() => begin(node, `/api/v1/files/${cid}`).end().answered));
    for (const response of stalled) response.on("error", () => {});
    begin(node, uploadPath(), { method: "POST" }).write("x");
    await until("the upload", async () => (await node.metric("uploads")) === 1);
    assert.equal((await get(node, cid, { headers: { range: "bytes=0-9" } })).status, 206);
    stalled[0].destroy();
    await until("one download", async () => (await node.metric("downloads")) <= 1);
    assert.equal((await node.process.stop()).code, 0);
  });
});

test("a file is open to those who may read its event", async (t) => {
  const world = new World(t);
  const node = new Gateway(world, "[access]\nallow = read,write #\ndeny = read,write @open/closed\n");
  const { folder } = node;
  for (const name of ["ann", "bob"]) await folder.run(["id", "new", name]);
  const [ann, bob] = [bearer(await folder.line("token", "create", "--as", "ann")), bearer(await folder.line("token", "create", "--as", "bob"))];
  const hidden = await folder.line("topic", "create", "hidden", "--reader", "ann", "--allow", "ann");
  await node.start();
  const statuses = (cid) => Promise.all([{}, bob, ann, node.owner].map(async (caller) => (await get(node, cid, caller)).status));
  const secret = (await post(node, uploadPath({}, hidden), "secret", ann)).cid;
  const closed = (await post(node, uploadPath({}, "@open/closed"), "closed", node.owner)).cid;
  assert.deepEqual(await statuses(secret), [401, 403, 200, 200]);
  assert.deepEqual(await statuses(closed), [401, 403, 403, 200]);
  for (const [topic, caller, status] of [[TOPIC, {}, 401], [hidden, bob, 403], ["@open/closed", ann, 403]])
    assert.equal((await finish(begin(node, uploadPath({}, topic), { method: "POST", headers: { ...caller.headers, expect: "100-continue", "content-length": 1 } }))).status, status);

  const { url } = await node.ok(`/api/v1/files/${secret}/link`, node.owner);
  assert.equal(await node.ok(url), "secret");
  for (const path of [url.replace(secret, closed), url.replace("files", "objects"), url.replace("?", "/link?"), url.slice(0, -1)]) assert.equal((await node.call(path)).status, 401, path);
  assert.equal((await node.call(url, { headers: { "sec-fetch-site": "cross-site" } })).status, 403);
  assert.equal((await node.ok(`/api/v1/files/${secret}/link`, bob)).url, `/api/v1/files/${secret}`);
});

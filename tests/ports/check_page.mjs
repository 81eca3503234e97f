// The page in $KARAT_SITE, in Chromium. It leaves screenshots in the folder above that one.
import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, existsSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { extname, resolve } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { openTab } from "./browser.mjs";

const SITE = process.env.KARAT_SITE, SHARED = process.env.KARAT_SHARED ?? "../shared";
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
const files = readdirSync(SITE), served = [];
const server = createServer(({ method, url }, response) => {
  served.push(`${method} ${url}`);
  if (!files.includes(url.slice(1))) return response.writeHead(404).end();
  response.writeHead(200, { "Content-Type": TYPES[extname(url)] ?? "application/octet-stream" }).end(readFileSync(SITE + url));
});
await once(server.listen(0, "127.0.0.1"), "listening");
const origin = `http://127.0.0.1:${server.address().port}`, tab = await openTab();

// The state and the text of the status line, once it has settled and mentions `word`.
async function outcome(word) {
  for (const deadline = Date.now() + 120e3; ; await sleep(100)) {
    const [state, text] = await tab.value(`(s => [s?.dataset.state, s?.textContent])(document.getElementById("status"))`) ?? [];
    if (state !== "busy" && text?.includes(word)) return state;
    assert.ok(Date.now() < deadline, `the page still says: ${text}`);
  }
}

async function pick(id, ...paths) {
  const { result: { objectId } } = await tab.send("Runtime.evaluate", { expression: `document.getElementById("${id}")` });
  await tab.send("DOM.setFileInputFiles", { objectId, files: paths.map((path) => resolve(path)) });
}

const rows = () => tab.value(`[...document.querySelectorAll("tbody tr")].map(row => [...row.cells].map(cell => cell.textContent))`);
const screenshot = async (name) => writeFileSync(`${SITE}/../${name}.png`, (await tab.send("Page.captureScreenshot")).data, "base64");

async function assertFindsTheShapes() {
  const found = await rows(), truth = JSON.parse(readFileSync("demo/shapes.json"));
  assert.equal(found.length, truth.length);
  for (const { label, xyxy } of truth)
    assert.ok(found.some(([name, , box]) => name === label && box.split(",").every((side, i) => Math.abs(side - xyxy[i]) < 12)), label);
}

test("the page", async (t) => {
  t.after(() => Promise.all([tab.close(), server.close()]));
  for (const domain of ["Network", "Runtime", "Log"]) await tab.send(`${domain}.enable`);
  await tab.send("Page.navigate", { url: `${origin}/index.html` });

  await t.test("starts with the demo, and draws its boxes", async () => {
    assert.equal(await outcome("shapes.onnx on shapes.png"), "done");
    await assertFindsTheShapes();
    const [left, top, , bottom] = (await rows())[0][2].split(",").map(Number);
    const pixel = (x) => tab.value(`"rgb(" + picture.getContext("2d").getImageData(${x}, ${(top + bottom) >> 1}, 1, 1).data.slice(0, 3).join(", ") + ")"`);
    const colour = await tab.value(`getComputedStyle(document.querySelector("td")).borderLeftColor`);
    assert.ok([await pixel(left - 1), await pixel(left)].includes(colour));
    await screenshot("page");
  });

  await t.test("hides what is under the slider", async () => {
    const all = await rows();
    const slide = (to) => tab.value(`least.value = ${to}; least.dispatchEvent(new Event("input"))`);
    await slide(1);
    assert.ok((await rows()).length < all.length);
    await slide(0.25);
    assert.deepEqual(await rows(), all);
  });

  await t.test("says what is wrong with a file, and recovers", async () => {
    await pick("model", "README.md");
    assert.equal(await outcome("README.md: "), "failed");
    assert.deepEqual(await rows(), []);
    await pick("photo", "LICENSE");
    assert.equal(await outcome("LICENSE is not a picture"), "failed");

    const oddName = `${SITE}/../<b>é 形.onnx`;
    copyFileSync("demo/shapes.onnx", oddName);
    await pick("model", oddName);
    await pick("photo", "demo/shapes.png");
    assert.equal(await outcome("<b>é 形.onnx on shapes.png"), "done");
    await assertFindsTheShapes();
  });

  const pretrained = `${SHARED}/models/real/yolox_nano/model.onnx`;
  await t.test("finds a person with a pretrained model", { skip: !existsSync(pretrained) }, async () => {
    await pick("photo", `${SHARED}/models/images/astronaut.jpg`);
    await pick("model", pretrained);
    assert.equal(await outcome("model.onnx on astronaut.jpg"), "done");
    assert.equal((await rows())[0][0], "person");
    await screenshot("page-pretrained");
  });

  await t.test("has asked for nothing but its own files, and has logged no error", () => {
    assert.ok(served.includes("GET /karat.wasm"));
    assert.deepEqual(served.filter((line) => !files.some((name) => line === `GET /${name}`)), []);
    const urls = tab.events("Network.requestWillBeSent").map(({ request }) => request.url);
    assert.deepEqual(urls.filter((url) => !url.startsWith(`${origin}/`) && !url.startsWith("data:")), []);
    assert.deepEqual(tab.events("Runtime.exceptionThrown"), []);
    assert.deepEqual(tab.events("Log.entryAdded").filter(({ entry }) => entry.level === "error"), []);
  });
});

// The JavaScript wrapper, on the karat.wasm in $KARAT_SITE. Run it from the top of the repository.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync as read } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

const { load, KaratError } = await import(pathToFileURL(`${process.env.KARAT_SITE}/karat.js`));
const karat = await load();

const BUNDLE = "tests/data/golden/version_1", model = read(`${BUNDLE}/model.onnx`);
const manifest = JSON.parse(read(`${BUNDLE}/manifest.json`));
const images = karat.decodeTensor(read(`${BUNDLE}/test_data_set_0/input_0.pb`));

const refuses = (work, status, message) =>
  assert.throws(work, (error) => error instanceof KaratError && error.status === status && message.test(error.message));

function assertNear(ours, expected) {
  assert.deepEqual([ours.type, ours.dims], [expected.type, expected.dims]);
  assert.ok(expected.data.every((value, i) => Math.abs(ours.data[i] - value) <= 1e-4 * (1 + Math.abs(value))));
}

// Just enough of protobuf to write a model of one node. Each field is a number, a text or fields.
const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
const message = (fields) => fields.flatMap(([number, value]) => {
  if (typeof value === "number") return [number << 3, ...varint(value)];
  const bytes = typeof value === "string" ? [...Buffer.from(value)] : message(value);
  return [(number << 3) | 2, ...varint(bytes.length), ...bytes];
});
function oneNode(type, inputs) {
  const node = [...inputs.map((name) => [1, name]), [2, "y"], [4, type]];
  const graph = [[1, node], ...inputs.map((name) => [11, [[1, name]]]), [12, [[1, "y"]]]];
  return Uint8Array.from(message([[1, 10], [7, graph], [8, [[2, 21]]]]));
}
const int64s = (...values) => ({ type: "int64", dims: [values.length], data: BigInt64Array.from(values, BigInt) });

test("exact gives the hashes of a bundle that Linux wrote, intermediates too", () => {
  const session = karat.session(model, { mode: "exact" });
  for (const { inputs: [input], outputs, intermediates } of manifest.data_sets) {
    const wanted = [...outputs, ...intermediates];
    const results = session.run({ images: karat.decodeTensor(read(`${BUNDLE}/${input.files[0]}`)) }, wanted.map(({ name }) => name));
    for (const { name, shape, sha256 } of wanted) {
      assert.deepEqual(results[name].dims, shape);
      assert.equal(createHash("sha256").update(results[name].data).digest("hex"), sha256);
    }
  }
});

test("a session describes its model, and fast is near the golden output", () => {
  const session = karat.session(model);
  assert.deepEqual(session.inputs.map(({ name, type }) => [name, type]), [["images", "float32"]]);
  assert.deepEqual(session.outputs.map(({ name }) => name), ["scores"]);
  assertNear(session.run({ images }).scores, karat.decodeTensor(read(`${BUNDLE}/test_data_set_0/output_0.pb`)));
  assert.ok(read("api/karat.h", "utf8").includes(`KARAT_VERSION "${karat.version}"`));
});

test("every kind of value comes back as it went in", () => {
  const session = karat.session(oneNode("Identity", ["x"]));
  const half = { type: "float16", dims: [], data: Uint16Array.of(0x3c00) };
  const part = { type: "int32", dims: [2], data: Int32Array.of(1, 2, 3).subarray(1) };
  const empty = { type: "bool", dims: [0, 3], data: new Uint8Array() };
  for (const x of [half, part, empty, int64s(-(2 ** 40), 7), [int64s(1), int64s(2, 3)], null])
    assert.deepEqual(session.run({ x }).y, x);
});

test("external data comes from the files that are given, and from nowhere else", () => {
  const folder = "tests/data/cases/external_data_offsets", bytes = read(`${folder}/model.onnx`);
  refuses(() => karat.session(bytes), "io", /weights\.bin/);
  const session = karat.session(bytes, { externalData: { "./weights.bin": read(`${folder}/weights.bin`) } });
  const stored = (name) => karat.decodeTensor(read(`${folder}/test_data_set_0/${name}.pb`));
  const results = session.run({ [session.inputs[0].name]: stored("input_0") });
  assertNear(results[session.outputs[0].name], stored("output_0"));
});

test("a mistake gets an error that names it, and the session goes on", () => {
  const session = karat.session(model), before = session.run({ images });
  refuses(() => session.run({}), "bad-input", /images/);
  refuses(() => session.run({ images, photo: images }), "bad-input", /photo/);
  refuses(() => session.run({ images }, ["absent"]), "bad-input", /absent/);
  refuses(() => session.run({ images: images.data }), "bad-input", /type, dims, data/);
  refuses(() => session.run({ images: { ...images, dims: [1, 3, 6, 9] } }), "bad-input", /144 elements/);
  refuses(() => session.run({ images: { ...images, data: [...images.data] } }), "bad-input", /Float32Array/);
  assert.deepEqual(session.run({ images }), before);
  session.close();
  refuses(() => session.run({ images }), "bad-input", /closed/);
  refuses(() => karat.session(model.subarray(0, 200)), "invalid-model", /./);
  refuses(() => karat.session("model.onnx"), "bad-input", /ArrayBuffer/);
  refuses(() => karat.session(model, { mode: "quick" }), "bad-input", /fast, exact/);
  refuses(() => karat.session(oneNode("Teleport", ["x"])), "unsupported", /Teleport/);
});

test("a size that would wrap around in 32 bits is refused", () => {
  for (const mode of ["fast", "exact"]) {
    const session = karat.session(oneNode("ConstantOfShape", ["x"]), { mode });
    refuses(() => session.run({ x: int64s(2 ** 30 + 1) }), "limit", /2\^28 elements/);
  }
});

test("the time limit ends a run", () => {
  const session = karat.session(read("tests/data/api/endless.onnx"), { timeLimit: 0.05 });
  const feeds = session.inputs.map(({ name, dims }) => [name, { type: "float32", dims, data: new Float32Array(dims.reduce((a, b) => a * b, 1)) }]);
  refuses(() => session.run(Object.fromEntries(feeds)), "limit", /time/);
});

test("the detector finds a circle, in RGB and in RGBA", () => {
  const detector = karat.detector(read("demo/shapes.onnx"), { settings: { conf: 0.5 } });
  const [width, height] = [400, 300];
  const inside = (i) => Math.hypot((i % width) - 250, Math.floor(i / width) - 120) < 50;
  const pixels = Array.from({ length: width * height }, (_, i) => (inside(i) ? [220, 40, 40] : [200, 210, 220]));
  const found = detector.detect({ width, height, data: Uint8Array.from(pixels.flat()) });
  assert.deepEqual(found.map(({ label }) => label), ["circle"]);
  assert.ok(Object.values(found[0].box).every((side, i) => Math.abs(side - [200, 70, 300, 170][i]) < 8));
  assert.deepEqual(detector.detect({ width, height, data: Uint8ClampedArray.from(pixels.flatMap((rgb) => [...rgb, 255])) }), found);
  refuses(() => detector.detect({ width, height, data: new Uint8Array(5) }), "bad-input", /3 or 4 bytes/);
  refuses(() => karat.detector(read("demo/shapes.onnx"), { settings: { conf: "high" } }), "bad-input", /conf/);
});

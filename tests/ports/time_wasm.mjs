// node time_wasm.mjs SITE FOLDER: the size of karat.wasm, and its CPU time on a folder's test data.
import { readFileSync as read } from "node:fs";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";

const [site, folder] = process.argv.slice(2), module = read(`${site}/karat.wasm`);
console.log(`karat.wasm: ${module.length} bytes, ${gzipSync(module, { level: 9 }).length} with gzip`);

const karat = await (await import(pathToFileURL(`${site}/karat.js`))).load();
for (const [mode, runs] of [["fast", 15], ["exact", 3]]) {
  const session = karat.session(read(`${folder}/model.onnx`), { mode });
  const feeds = Object.fromEntries(session.inputs.map(({ name }, i) =>
    [name, karat.decodeTensor(read(`${folder}/test_data_set_0/input_${i}.pb`))]));
  const times = Array.from({ length: runs }, () => {
    const before = process.cpuUsage();
    session.run(feeds);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000;
  });
  console.log(`${mode}, simd128: ${Math.min(...times).toFixed(1)} ms of CPU time, the least of ${runs} runs`);
}

// Runs a test program that was built for WebAssembly, and offers the library this machine's files.
//
//     node run_wasi.mjs PROGRAM.wasm [ARGUMENT...]
import { readFileSync, statSync } from "node:fs";
import { WASI } from "node:wasi";

const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args, returnOnExit: true });
const memoryFrom = (at) => Buffer.from(instance.exports.memory.buffer, at >>> 0);
const pathAt = (at) => memoryFrom(at).subarray(0, memoryFrom(at).indexOf(0));

const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), {
  wasi_snapshot_preview1: wasi.wasiImport,
  karat: {
    seconds: () => performance.now() / 1000,
    file_size(path) {
      const about = statSync(pathAt(path), { throwIfNoEntry: false });
      return about?.isFile() ? about.size : -1;
    },
    read_file: (path, whole) => readFileSync(pathAt(path)).copy(memoryFrom(whole)),
  },
});
process.exitCode = wasi.start(instance);

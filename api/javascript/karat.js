// Karat in WebAssembly, for browsers and Node. karat.d.ts describes each call.

const STATUSES = ["ok", "invalid-model", "unsupported", "bad-input", "limit", "out-of-memory", "io", "cancelled"];
const MODES = ["fast", "exact"];
const PRECISIONS = ["model", "f64", "f32", "tf32", "f16", "bf16"];
const SEQUENCE = 62, NONE = 63, DETECT = 0;

// A type that JavaScript lacks is held as its bits, in unsigned integers of its size.
const ARRAYS = {
  float32: Float32Array, float64: Float64Array, int8: Int8Array, int16: Int16Array,
  int32: Int32Array, int64: BigInt64Array, uint16: Uint16Array, uint32: Uint32Array,
  uint64: BigUint64Array, float16: Uint16Array, bfloat16: Uint16Array, int4: Int8Array, int2: Int8Array,
};
const arrayOf = (type) => ARRAYS[type] ?? Uint8Array;

export class KaratError extends Error {
  constructor(status, message) {
    super(message);
    this.name = "KaratError";
    this.status = status;
  }
}

const badInput = (message) => new KaratError("bad-input", message);

function bytesOf(data, what) {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw badInput(`${what} must be an ArrayBuffer or a typed array`);
}

function numberIn(choices, choice, what) {
  if (!choices.includes(choice)) throw badInput(`${what} is one of ${choices.join(", ")}, not ${choice}`);
  return choices.indexOf(choice);
}

const list = (count, item) => Array.from({ length: count }, (_, index) => item(index));

// "/./a//b" and "a/b" name one file.
const plainPath = (path) => path.split("/").filter((part) => part && part !== ".").join("/");

// One instance of the module. Its memory may grow in any call, so no view of it is kept.
class Library {
  files = new Map();
  #scratch = [];

  static async create(module) {
    const library = new Library();
    const file = (path) => library.files.get(plainPath(library.string(path)));
    const karat = {
      seconds: () => performance.now() / 1000,
      file_size: (path) => file(path)?.length ?? -1,
      read_file: (path, whole) => library.bytes(whole, file(path).length).set(file(path)),
    };
    // The C library finds an empty environment, and no open file.
    const NO_SUCH_CALL = 52, wasi_snapshot_preview1 = {};
    for (const { name } of WebAssembly.Module.imports(module)) wasi_snapshot_preview1[name] = () => NO_SUCH_CALL;
    wasi_snapshot_preview1.environ_sizes_get = (count, size) => {
      library.words(count, 1)[0] = library.words(size, 1)[0] = 0;
      return 0;
    };
    library.c = (await WebAssembly.instantiate(module, { karat, wasi_snapshot_preview1 })).exports;
    library.c._initialize();
    library.typeNames = list(SEQUENCE, (type) => library.c.karat_type_size(type) && library.string(library.c.karat_type_name(type)));
    return library;
  }

  view(Kind, at, count) { return new Kind(this.c.memory.buffer, at >>> 0, count >>> 0); }
  bytes(at, count) { return this.view(Uint8Array, at, count); }
  words(at, count) { return this.view(Int32Array, at, count); }
  dims(at, rank) { return Array.from(this.view(BigInt64Array, at, rank), Number); }

  string(at) {
    const rest = new Uint8Array(this.c.memory.buffer, at >>> 0);
    return at ? new TextDecoder().decode(rest.subarray(0, rest.indexOf(0))) : null;
  }

  check(status) {
    if (status) throw new KaratError(STATUSES[status], this.string(this.c.karat_last_error()));
  }

  // What `work` puts into the module lasts until it returns.
  withScratch(work) {
    const kept = this.#scratch.length;
    try {
      return work();
    } finally {
      for (const at of this.#scratch.splice(kept)) this.c.free(at);
    }
  }

  allocate(size) {
    const at = size < 2 ** 32 && this.c.malloc(size || 1);
    if (!at) throw new KaratError("out-of-memory", `out of memory: there is no room for ${size} more bytes`);
    this.#scratch.push(at);
    return at;
  }

  put(data) {
    const at = this.allocate(data.byteLength);
    this.bytes(at, data.byteLength).set(bytesOf(data));
    return at;
  }

  putWords(words) { return this.put(Int32Array.from(words)); }

  putString(text) {
    if (text.includes("\0")) throw badInput(`${JSON.stringify(text)} holds a NUL character`);
    return this.put(new TextEncoder().encode(`${text}\0`));
  }

  // Calls a function that leaves its result through the pointer that it is given.
  result(call) {
    const at = this.putWords([0]);
    this.check(call(at));
    return this.words(at, 1)[0];
  }

  // A karat_tensor with a copy of `value`, for the caller to free.
  putValue(value, name) {
    const { c } = this;
    if (value === null) return this.result((out) => c.karat_tensor_create(NONE, 0, 0, out));
    if (!Array.isArray(value)) return this.#putTensor(value ?? {}, name);
    const items = [];
    try {
      for (const item of value) items.push(this.putValue(item, name));
      return this.result((out) => c.karat_tensor_create_sequence(this.putWords(items), items.length, out));
    } finally {
      for (const item of items) c.karat_tensor_free(item);
    }
  }

  #putTensor({ type, dims, data }, name) {
    const { c } = this, number = type ? this.typeNames.indexOf(type) : -1, Kind = arrayOf(type);
    if (number < 0) throw badInput(`input "${name}" must be {type, dims, data}, with a type such as "float32"`);
    if (!(data instanceof Kind || (Kind === Uint8Array && data instanceof Uint8ClampedArray)))
      throw badInput(`input "${name}" is ${type}, so its data must be a ${Kind.name}`);
    if (!Array.isArray(dims) || !dims.every((size) => Number.isSafeInteger(size) && size >= 0))
      throw badInput(`the dims of input "${name}" must be an array of whole numbers`);
    const count = dims.reduce((product, size) => product * size, 1);
    if (count !== data.length)
      throw badInput(`input "${name}" has ${data.length} elements, and the shape [${dims}] needs ${count}`);
    const shape = this.put(BigInt64Array.from(dims, BigInt));
    const tensor = this.result((out) => c.karat_tensor_create(number, dims.length, shape, out));
    this.bytes(c.karat_tensor_data(tensor), data.byteLength).set(bytesOf(data));
    return tensor;
  }

  takeValue(tensor) {
    const { c } = this, number = c.karat_tensor_type(tensor);
    if (number === NONE) return null;
    if (number === SEQUENCE)
      return list(Number(c.karat_tensor_count(tensor)), (i) => this.takeValue(c.karat_tensor_item(tensor, BigInt(i))));
    const type = this.typeNames[number];
    const copy = this.bytes(c.karat_tensor_data(tensor), c.karat_tensor_bytes(tensor)).slice();
    const dims = this.dims(c.karat_tensor_dims(tensor), c.karat_tensor_rank(tensor));
    return { type, dims, data: new (arrayOf(type))(copy.buffer) };
  }

  takeValueInfo(info) {
    const [name, type, , , rank, dims] = this.words(info, 6);
    return { name: this.string(name), type: this.typeNames[type] || null, dims: rank < 0 ? null : this.dims(dims, rank) };
  }
}

// Owns a karat_session and its model, and a detector's karat_vision.
class Handles {
  session = 0;
  vision = 0;

  constructor(library, model, { mode = "fast", precision = "model", seed, timeLimit = 0, externalData = {} }) {
    const { c } = (this.library = library);
    const modeNumber = numberIn(MODES, mode, "the mode");
    const precisionNumber = numberIn(PRECISIONS, precision, "the precision");
    const start = seed === undefined ? undefined : BigInt(seed), bytes = bytesOf(model, "the model");
    library.files = new Map(Object.entries(externalData).map(([path, data]) => [plainPath(path), bytesOf(data, path)]));
    library.withScratch(() => {
      let opened = 0;
      try {
        opened = library.result((out) => c.karat_model_open_memory(library.put(bytes), bytes.length, library.putString("/"), out));
        this.session = library.result((out) => c.karat_session_create(opened, out));
      } finally {
        c.karat_model_free(opened);
        library.files = new Map();
      }
    });
    c.karat_session_set_mode(this.session, modeNumber);
    c.karat_session_set_precision(this.session, precisionNumber);
    c.karat_session_set_time_limit(this.session, timeLimit);
    if (start !== undefined) c.karat_session_set_seed(this.session, start);
  }

  use(work) {
    if (!this.session) throw badInput("it has been closed");
    return this.library.withScratch(() => work(this.library, this.library.c));
  }

  free() {
    this.library.c.karat_vision_free(this.vision);
    this.library.c.karat_session_free(this.session);
    this.session = this.vision = 0;
  }
}

const forgotten = new FinalizationRegistry((handles) => handles.free());

class Session {
  #handles;
  #selected = "[]";

  constructor(handles) {
    forgotten.register(this, (this.#handles = handles));
    handles.use((library, c) => {
      const model = c.karat_session_model(handles.session);
      this.inputs = list(c.karat_model_input_count(model), (i) => library.takeValueInfo(c.karat_model_input(model, i)));
      this.outputs = list(c.karat_model_output_count(model), (i) => library.takeValueInfo(c.karat_model_output(model, i)));
    });
  }

  run(feeds, outputs = []) {
    return this.#handles.use((library, c) => {
      const { session } = this.#handles, fed = [];
      if (JSON.stringify(outputs) !== this.#selected) {
        const names = library.putWords(outputs.map((name) => library.putString(name)));
        library.check(c.karat_session_select_outputs(session, names, outputs.length));
        this.#selected = JSON.stringify(outputs);
      }
      try {
        for (const [name, value] of Object.entries(feeds)) {
          const text = library.putString(name), tensor = library.putValue(value, name);
          const status = c.karat_session_set_input(session, text, tensor);
          c.karat_tensor_free(tensor);
          library.check(status);
          fed.push(text);
        }
        library.check(c.karat_session_run(session));
        return Object.fromEntries(list(c.karat_session_output_count(session), (i) => [
          library.string(c.karat_session_output_name(session, i)),
          library.takeValue(c.karat_session_output(session, i)),
        ]));
      } finally {
        for (const text of fed) c.karat_session_set_input(session, text, 0);
      }
    });
  }

  close() { this.#handles.free(); }
}

class Detector {
  #handles;
  warning = null;

  constructor(handles, settings) {
    forgotten.register(this, (this.#handles = handles));
    try {
      handles.use((library, c) => {
        const texts = Object.entries(settings).flat().map((text) => library.putString(String(text)));
        handles.vision = library.result((out) =>
          c.karat_vision_create(handles.session, DETECT, library.putWords(texts), texts.length / 2, out));
        this.summary = library.string(c.karat_vision_summary(handles.vision));
        this.advice = library.string(c.karat_vision_advice(handles.vision));
      });
    } catch (error) {
      handles.free();
      throw error;
    }
  }

  detect({ width, height, data }) {
    return this.#handles.use((library, c) => {
      const { vision } = this.#handles, source = bytesOf(data, "the image's data");
      const pixels = width * height, step = source.length / pixels;
      if (!Number.isInteger(width) || !Number.isInteger(height) || width < 1 || (step !== 3 && step !== 4))
        throw badInput(`an image of ${width}x${height} has 3 or 4 bytes a pixel, not ${source.length} in all`);
      const at = library.allocate(3 * pixels), rgb = library.bytes(at, 3 * pixels);
      for (let from = 0, to = 0; to < rgb.length; from += step) {
        rgb[to++] = source[from];
        rgb[to++] = source[from + 1];
        rgb[to++] = source[from + 2];
      }
      const count = library.result((out) => c.karat_detect(vision, library.putWords([at, width, height, 0]), out));
      this.warning = library.string(c.karat_vision_warning(vision));
      return list(count, (index) => {
        const finding = c.karat_vision_finding(vision, index);
        const [classIndex, , label] = library.words(finding, 3);
        const [, score, , left, top, right, bottom] = library.view(Float32Array, finding, 7);
        return { classIndex, label: library.string(label), score, box: { left, top, right, bottom } };
      });
    });
  }

  close() { this.#handles.free(); }
}

async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (typeof source !== "string" && !(source instanceof URL)) return WebAssembly.compile(source);
  if (String(source).startsWith("file:") && globalThis.process?.versions?.node) {
    const { readFile } = await import(/* webpackIgnore: true */ "node:fs/promises");
    return WebAssembly.compile(await readFile(new URL(source)));
  }
  const response = await fetch(source);
  if (!response.ok) throw new KaratError("io", `cannot fetch ${source}: status ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

export async function load(source = new URL("karat.wasm", import.meta.url)) {
  const library = await Library.create(await compile(source)), { c } = library;
  return {
    version: library.string(c.karat_version()),
    session: (model, options = {}) => new Session(new Handles(library, model, options)),
    detector: (model, options = {}) => new Detector(new Handles(library, model, options), options.settings ?? {}),
    decodeTensor: (file) => library.withScratch(() => {
      const bytes = bytesOf(file, "the file");
      const tensor = library.result((out) => c.karat_tensor_decode(library.put(bytes), bytes.length, 0, out, 0));
      try {
        return library.takeValue(tensor);
      } finally {
        c.karat_tensor_free(tensor);
      }
    }),
  };
}

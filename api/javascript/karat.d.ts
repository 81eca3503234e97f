/** Karat in WebAssembly. Every call but `load` blocks, so a page should make them in a worker. */

export type Bytes = ArrayBuffer | ArrayBufferView;

interface TensorOf<Type extends string, Data> {
  type: Type;
  dims: number[];
  /** Dense and row-major. */
  data: Data;
}

/** A float type that JavaScript lacks is held as its bits. A type under 8 bits takes a byte. */
export type Tensor =
  | TensorOf<"float32", Float32Array>
  | TensorOf<"float64", Float64Array>
  | TensorOf<"int8" | "int4" | "int2", Int8Array>
  | TensorOf<"int16", Int16Array>
  | TensorOf<"int32", Int32Array>
  | TensorOf<"int64", BigInt64Array>
  | TensorOf<"uint16" | "float16" | "bfloat16", Uint16Array>
  | TensorOf<"uint32", Uint32Array>
  | TensorOf<"uint64", BigUint64Array>
  | TensorOf<"uint8" | "uint4" | "uint2" | "bool" | `float${4 | 6 | 8}e${string}`, Uint8Array | Uint8ClampedArray>;

/** An array is a sequence, and null is an empty optional. */
export type Value = Tensor | Tensor[] | null;

/** What a model declares. Null stands for what it leaves out, and -1 for an open size. */
export interface ValueInfo {
  name: string;
  type: Tensor["type"] | null;
  dims: number[] | null;
}

export interface SessionOptions {
  /** "exact" gives the same bits as on every other platform. The default is "fast". */
  mode?: "fast" | "exact";
  /** The type in which floats are held between nodes. Any but "model" selects "exact". */
  precision?: "model" | "f64" | "f32" | "tf32" | "f16" | "bf16";
  seed?: number | bigint;
  /** In seconds. A run that lasts longer fails. */
  timeLimit?: number;
  /** The files of external data, by the paths that the model gives them. */
  externalData?: Record<string, Bytes>;
}

export interface Session {
  readonly inputs: ValueInfo[];
  readonly outputs: ValueInfo[];
  /** Returns copies of the model's outputs, or of the values named, which may be intermediates. */
  run(feeds: Record<string, Value>, outputs?: string[]): Record<string, Value>;
  /** Frees the model now, and not when the garbage collector comes to it. */
  close(): void;
}

export interface DetectorOptions extends SessionOptions {
  /** The flags of `karat detect`, without their dashes: `{ conf: 0.5, classes: "person" }`. */
  settings?: Record<string, string | number>;
}

/** RGB or RGBA, a byte for each. A canvas's ImageData is one. Alpha is ignored. */
export interface Photo {
  width: number;
  height: number;
  data: Uint8Array | Uint8ClampedArray;
}

export interface Finding {
  classIndex: number;
  label: string;
  score: number;
  /** In pixels of the photo. */
  box: { left: number; top: number; right: number; bottom: number };
}

export interface Detector {
  /** The preprocessing and the decoding that were chosen, in a line. */
  readonly summary: string;
  /** What to try if nothing is found. */
  readonly advice: string | null;
  /** What is wrong with part of the last result. */
  readonly warning: string | null;
  /** The best comes first. */
  detect(photo: Photo): Finding[];
  close(): void;
}

export interface Karat {
  readonly version: string;
  /** `model` is the content of an ONNX file or of a compiled model. */
  session(model: Bytes, options?: SessionOptions): Session;
  detector(model: Bytes, options?: DetectorOptions): Detector;
  /** Reads a .pb file, such as those of a golden bundle. */
  decodeTensor(file: Bytes): Tensor;
}

export class KaratError extends Error {
  readonly status: "invalid-model" | "unsupported" | "bad-input" | "limit" | "out-of-memory" | "io" | "cancelled";
}

/** By default, karat.wasm is looked for beside karat.js. */
export function load(source?: string | URL | Bytes | WebAssembly.Module): Promise<Karat>;

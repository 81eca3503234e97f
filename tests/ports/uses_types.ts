// Compiled by tsc, and never run: the types must accept what is right and refuse what is wrong.
import { KaratError, load, Tensor } from "../../api/javascript/karat";

export async function use(model: ArrayBuffer, photo: ImageData): Promise<number> {
  const karat = await load();
  const images: Tensor = { type: "float32", dims: [1, 3], data: new Float32Array(3) };
  const scores = karat.session(model, { mode: "exact" }).run({ images }).scores as Tensor;
  // @ts-expect-error: the array must be of the type
  const wrong: Tensor = { type: "int64", dims: [1], data: new Int32Array(1) };
  // @ts-expect-error: there is no such mode
  karat.session(model, { mode: "quick" });
  try {
    return karat.detector(model, { settings: { conf: 0.5 } }).detect(photo)[0].box.left;
  } catch (error) {
    return error instanceof KaratError && error.status === "limit" ? scores.dims[0] : wrong.dims[0];
  }
}

// Runs the detector off the page's thread. A message has a photo, and a model if that has changed.
import { load } from "./karat.js";

const LEAST_SCORE = 0.05; // the page's slider starts here, and hides the rest without another run
const loading = load();
let detector = null;

onmessage = async ({ data: { model, photo } }) => {
  try {
    const karat = await loading;
    if (model) {
      detector?.close();
      detector = karat.detector(model.bytes, { externalData: model.externalData, settings: { conf: LEAST_SCORE } });
    }
    const start = performance.now(), findings = detector.detect(photo);
    const { summary, advice, warning } = detector;
    postMessage({ findings, milliseconds: performance.now() - start, summary, advice, warning });
  } catch (error) {
    postMessage({ error: error.message });
  }
};

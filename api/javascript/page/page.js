// Reads the user's files, hands them to worker.js, and draws what it finds.

const byId = (id) => document.getElementById(id);
const colourOf = ({ classIndex }) => `hsl(${(classIndex * 137.5) % 360} 85% 60%)`;
const chosen = { model: null, photo: null }; // a list of files, and a file
let worker = null, modelInWorker = null, shown = null, running = false, outdated = false;

function say(state, text) {
  byId("status").dataset.state = state;
  byId("status").textContent = text;
}

async function readModel(files) {
  const models = files.length === 1 ? files : files.filter(({ name }) => /\.(onnx|karat)$/i.test(name));
  if (models.length !== 1) throw new Error("Choose one .onnx or .karat file, with any external data that it has.");
  const others = files.filter((file) => file !== models[0]);
  const externalData = await Promise.all(others.map(async (file) => [file.name, await file.arrayBuffer()]));
  return { name: models[0].name, bytes: await models[0].arrayBuffer(), externalData: Object.fromEntries(externalData) };
}

// The browser turns the photo as its EXIF says. What is transparent becomes white.
async function readPhoto(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read.`);
  });
  const { width, height } = bitmap;
  const context = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  return context.getImageData(0, 0, width, height);
}

function ask(message) {
  worker ??= new Worker("worker.js", { type: "module" });
  return new Promise((resolve) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = () => resolve({ error: "Karat could not start in this browser." });
    worker.postMessage(message);
  });
}

function draw(photo, findings) {
  const canvas = Object.assign(byId("picture"), { width: photo.width, height: photo.height });
  const context = canvas.getContext("2d"), unit = Math.max(1, photo.width / 800, photo.height / 700);
  context.putImageData(photo, 0, 0);
  context.lineWidth = 2 * unit;
  context.font = `600 ${14 * unit}px system-ui, sans-serif`;
  for (const finding of [...findings].reverse()) {
    const { left, top, right, bottom } = finding.box, text = `${finding.label} ${finding.score.toFixed(2)}`;
    const width = context.measureText(text).width + 8 * unit, height = 20 * unit;
    const x = Math.max(0, Math.min(left - unit, photo.width - width)), y = Math.max(0, top - height);
    context.strokeStyle = context.fillStyle = colourOf(finding);
    context.strokeRect(left, top, right - left, bottom - top);
    context.fillRect(x, y, width, height);
    context.fillStyle = "black";
    context.fillText(text, x + 4 * unit, y + 15 * unit);
  }
  byId("findings").replaceChildren(...findings.map((finding) => {
    const row = document.createElement("tr");
    row.style.setProperty("--colour", colourOf(finding));
    for (const text of [finding.label, finding.score.toFixed(2), Object.values(finding.box).map(Math.round).join(", ")])
      row.insertCell().textContent = text;
    return row;
  }));
}

function show() {
  const { photo, names, milliseconds, summary, advice, warning } = shown;
  const findings = shown.findings.filter(({ score }) => score >= byId("least").valueAsNumber);
  draw(photo, findings);
  const count = `${findings.length} ${findings.length === 1 ? "object" : "objects"}`;
  const notes = [warning, findings.length ? null : advice].filter(Boolean);
  say("done", [`${names}: ${count} in ${Math.round(milliseconds)} ms.`, ...notes].join(" "));
  byId("summary").textContent = summary;
}

async function detect({ model: files, photo: file }) {
  const photo = await readPhoto(file);
  draw(photo, []);
  const model = files === modelInWorker?.files ? null : await readModel(files);
  if (model) modelInWorker = { files, name: model.name };
  const { name } = modelInWorker, answer = await ask({ model, photo });
  if (answer.error) {
    worker.terminate(); // which also returns the memory of a model that was too large
    worker = modelInWorker = null;
    throw new Error(`${name}: ${answer.error}`);
  }
  shown = { ...answer, photo, names: `${name} on ${file.name}` };
}

// One run at a time. A choice that is made meanwhile is served next.
async function choose(choice) {
  Object.assign(chosen, choice);
  outdated = true;
  if (running) return;
  running = true;
  while (outdated) {
    outdated = false;
    shown = null;
    say("busy", "Detecting…");
    byId("summary").textContent = "";
    await detect({ ...chosen }).then(show, (error) => say("failed", error.message));
  }
  running = false;
}

async function demoFile(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`The demo's ${name} is missing: choose a model and a photo.`);
  return new File([await response.blob()], name);
}

byId("model").onchange = ({ target }) => target.files.length && choose({ model: [...target.files] });
byId("photo").onchange = ({ target }) => target.files.length && choose({ photo: target.files[0] });
byId("least").oninput = ({ target }) => {
  byId("least-shown").value = target.valueAsNumber.toFixed(2);
  if (shown) show();
};

Promise.all(["shapes.onnx", "shapes.png"].map(demoFile)).then(
  ([model, photo]) => choose({ model: chosen.model ?? [model], photo: chosen.photo ?? photo }),
  (error) => say("failed", error.message),
);

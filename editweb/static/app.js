// The editor: what each control does, and what each shows.

import * as api from "./api.js";
import { Choice } from "./choice.js";
import { Filmstrip } from "./filmstrip.js";
import { complain, tell, waiting } from "./notices.js";
import { drawOverlay, tinted } from "./overlay.js";
import { Pointer } from "./pointer.js";
import { Picture, Viewer } from "./viewer.js";

const $ = (id) => document.getElementById(id);
const TOOLS = ["point", "box", "brush", "eraser"];

let editor;
let photo = null;
let choice = new Choice("");
let hovered = null;
let editedAt = null;
let busy = false;
let job = { running: false, total: 0, results: [] };
let pending = Promise.resolve();

const viewer = new Viewer($("canvas"), {
  overlay: (context, unit) => drawOverlay(context, unit, { choice, hovered, pointer, brushSize: brushSize() }),
  moved: () => ($("zoom-level").textContent = `${Math.round(100 * viewer.scale * devicePixelRatio)} %`),
  loading: (promise) => waiting("Sharpening…", promise).catch(report),
});
const pointer = new Pointer(viewer, {
  hover: (point) => hover(point && pointer.tool === "point" ? choice.at(point) : null),
  click: (point) => {
    const one = choice.at(point);
    const inside = point[0] >= 0 && point[1] >= 0 && point[0] < photo.width && point[1] < photo.height;
    if (one) choose(() => choice.set(one, !choice.has(one)));
    else if (inside) pick({ point });
  },
  box: (box) => pick({ box }),
  stroke: (points, erase) => {
    const stroke = { points: points.map((at) => at.map(Math.floor)), width: brushSize() / viewer.scale, erase };
    choose(() => choice.change({ strokes: [...choice.now.strokes, stroke] }));
  },
});
const filmstrip = new Filmstrip($("photos"), open);

const brushSize = () => $("brush-size").valueAsNumber;
const pathOf = (rest) => `photos/${photo.id}/${rest}`;
const request = () => ({ ...choice.now, attached: $("attached").checked });
const saving = () => ({ format: $("format").value, keep_metadata: $("keep-metadata").checked });
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function report(error) {
  complain(error.message);
  if (error.status === 409 && photo) queue("Opening…", async () => show(await api.get(`photos/${photo.id}`)));
}

/** The user's commands run one after another, so that none is lost or acts on a picture that has gone. */
function queue(text, work) {
  pending = pending.then(() => waiting(text, work())).catch(report).finally(render);
}

function command(text, work) {
  complain("");
  tell("");
  queue(text, work);
}

// Opening

let wanted = null;
function open(id) {
  if (!id) return;
  filmstrip.select((wanted = id));
  history.replaceState(null, "", `#${id}`);
  command("Opening…", async () => {
    if (id !== wanted) return;
    try {
      await show(await api.get(`photos/${id}`));
    } catch (error) {
      [photo, choice] = [null, new Choice("")];
      viewer.show(null);
      throw error;
    }
    complain(job.results.find((result) => result.photo === id)?.error ?? "");
  });
}

async function show(state) {
  const [picture, earlier] = [await Picture.load(state, state.version), choice];
  [photo, choice, hovered, editedAt] = [state, new Choice(`${state.id}/${state.version}`), null, null];
  filmstrip.update(state);
  viewer.compare(null);
  viewer.show(picture);
  findObjects(choice, earlier).catch((error) => error.status === 409 || report(error));
}

let searching = Promise.resolve();
async function findObjects(mine, earlier) {
  const path = pathOf("objects");
  searching = searching.catch(() => {}).then(() => (mine === choice ? api.get(path) : []));
  mine.list(await waiting("Finding objects…", searching), earlier);
  if (mine === choice) choose(() => {}, { quietly: true });
  for (const one of [...mine.found.values()].filter(({ path }) => !path)) {
    await Promise.allSettled([pending, selecting]);
    if (mine !== choice) return;
    mine.add(await api.get(`${path}/${one.id}`));
    viewer.draw();
  }
}

function upload(files) {
  command("Opening…", async () => {
    const [added, errors] = [[], []];
    for (const file of files) {
      try {
        if (file.size > editor.max_upload) throw new Error(`${file.name} is too large: give the command its folder.`);
        added.push(await api.post(`photos?name=${encodeURIComponent(file.name)}`, file));
        filmstrip.update(added.at(-1));
      } catch (error) {
        errors.push(error.message);
      }
    }
    open(added[0]?.id);
    queue("", async () => errors.length && complain(errors.join("\n")));
  });
}

/** A dropped file, or the photos in a dropped folder. */
async function filesIn(entry, given = true) {
  if (entry.isFile) {
    const file = await new Promise((done, failed) => entry.file(done, failed));
    return given || !file.name.startsWith(".") ? [file] : [];
  }
  const [reader, files] = [entry.createReader(), []];
  for (let entries; (entries = await new Promise((done) => reader.readEntries(done))).length; ) {
    for (const inner of entries) files.push(...(await filesIn(inner, false)));
  }
  return files;
}

// Choosing

let selecting = Promise.resolve();
function choose(change, { quietly = false } = {}) {
  if (busy) return;
  if (!quietly) complain("");
  change();
  render();
  const [mine, path, asked] = [choice, pathOf("selection"), JSON.stringify(request())];
  const current = () => mine === choice && mine.listed && !busy && asked === JSON.stringify(request());
  selecting = selecting
    .then(async () => {
      if (!current() || mine.empty) return;
      const selection = await waiting("Working out what goes…", api.post(path, request()));
      const mask = selection.mask && (await tinted(selection.mask));
      if (current()) mine.selection = { ...selection, mask };
      render();
    })
    .catch((error) => current() && report(error));
}

function pick(place) {
  const mine = choice;
  command("Looking…", async () => {
    if (mine !== choice) return;
    const one = await api.post(pathOf("objects"), place);
    mine.add(one);
    choose(() => mine.set(one, true));
  });
}

function choosePassersBy() {
  command("Looking for the subject…", async () => {
    const { kept } = await api.post(pathOf("selection"), { classes: ["person"], keep: ["main"] });
    const subject = kept.filter((id) => choice.found.has(id));
    choose(() => choice.setClass("person", true, subject));
    $("keep-main").checked = true;
  });
}

function hover(one) {
  hovered = one;
  $("canvas").style.cursor = viewer.original ? "ew-resize" : one ? "pointer" : "crosshair";
  viewer.draw();
}

function setTool(tool) {
  pointer.tool = tool;
  pointer.cancel();
  viewer.compare(null);
  render();
}

// Editing

function edit(text, to) {
  command(text, async () => {
    if (!photo || choice.empty) return;
    busy = true;
    render();
    try {
      const state = await api.post(pathOf("edits"), { ...request(), to, version: photo.version });
      const made = choice;
      await show(state);
      const box = made.selection?.mask?.box;
      editedAt = box && (box[0] + box[2]) / 2;
      made.clear();
    } finally {
      busy = false;
    }
  });
}

function undo() {
  command("Undoing…", async () => {
    if (choice.canUndo) choose(() => choice.undo());
    else if (photo?.done.length) await show(await api.post(pathOf("undo")));
  });
}

function redo() {
  command("Redoing…", async () => photo?.undone.length && show(await api.post(pathOf("redo"))));
}

function compare() {
  command("Opening the original…", async () => {
    if (photo?.done.length) viewer.compare(viewer.original ? null : await Picture.load(photo, "original"), editedAt);
  });
}

function save({ download = false } = {}) {
  command("Saving…", async () => {
    if (!photo) return;
    filmstrip.update((photo = await api.post(pathOf("save"), saving())));
    tell(`Saved as ${photo.output}`);
    if (!download) return;
    const href = URL.createObjectURL(await api.file(pathOf("output")));
    Object.assign(document.createElement("a"), { href, download: photo.output.split(/[\\/]/).at(-1) }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
  });
}

// The whole folder

function chosenClasses() {
  const labels = choice.now.objects.map((id) => choice.found.get(id)?.label);
  return [...new Set([...choice.now.classes, ...labels])].filter(Boolean);
}

function planJob() {
  const photos = counted(filmstrip.photos.size, "photo");
  $("job-plan").textContent = `Remove every ${chosenClasses().join(" and ")} from ${photos}, and save them in ${editor.out}.`;
  ask($("starting"));
}

function startJob() {
  const plan = { classes: chosenClasses(), keep_main: $("keep-main").checked, attached: $("attached").checked };
  command("Starting…", async () => {
    const started = await api.post("job", { ...plan, ...saving() });
    choice.clear();
    followJob(started).catch(report);
  });
}

async function followJob(latest) {
  $("job").hidden = false;
  for (let seen = 0; ; latest = await api.get("job")) {
    job = latest;
    for (const { photo: id, outcome } of job.results.slice(seen)) {
      const state = await api.get(`photos/${id}`).catch(() => filmstrip.photos.get(id));
      if (state) filmstrip.update(state, outcome);
      if (id === photo?.id) queue("Opening…", async () => id === photo?.id && show(await api.get(`photos/${id}`)));
    }
    seen = job.results.length;
    renderJob();
    if (!job.running) return;
    await new Promise((done) => setTimeout(done, 500));
  }
}

function renderJob() {
  const [progress, text, button] = $("job").children;
  const count = (outcome) => job.results.filter((result) => result.outcome === outcome).length;
  const counts = ["edited", "nothing found", "failed"].map((outcome) => `${count(outcome)} ${outcome}`).join(", ");
  const state = job.running ? "" : job.results.length < job.total ? "Stopped at " : "Done: ";
  Object.assign(progress, { max: job.total, value: job.results.length });
  text.textContent = `${state}${job.results.length} of ${job.total}. ${counts}.`;
  button.textContent = job.running ? "Stop" : "Close";
  render();
}

// Showing

function toggleButton(text, detail, pressed, onclick) {
  const button = Object.assign(document.createElement("button"), { textContent: text, ariaPressed: pressed, onclick });
  button.append(Object.assign(document.createElement("small"), { textContent: detail }));
  return button;
}

/** The keyboard's focus stays in its place. */
function fill(element, children) {
  const focused = [...element.children].indexOf(document.activeElement);
  element.replaceChildren(...children);
  children[focused]?.focus();
}

function renderObjects() {
  const objects = [...choice.found.values()];
  const classes = Map.groupBy(objects.filter(({ label }) => label), ({ label }) => label);
  const chips = [...classes].map(([name, members]) => {
    const chosen = choice.now.classes.includes(name);
    return toggleButton(name, members.length, chosen, () => choose(() => choice.setClass(name, !chosen)));
  });
  const rows = objects.map((one) => {
    const score = one.label ? `${Math.round(100 * one.score)} %` : "";
    const row = toggleButton(one.label ?? "object", score, choice.has(one), () => {
      choose(() => choice.set(one, !choice.has(one)));
    });
    row.onpointerenter = row.onfocus = () => hover(one);
    row.onpointerleave = row.onblur = () => hover(null);
    return row;
  });
  fill($("classes"), chips);
  fill($("objects"), rows);
  $("passers-by").hidden = !(classes.get("person")?.length > 1);
  const none = "Nothing known was found. Point at anything, or paint over it.";
  $("hint").textContent = !photo ? "" : !choice.listed ? "Looking…" : rows.length ? "Point at what should go." : none;
  const chosen = objects.filter((one) => choice.has(one)).length;
  const painted = choice.now.strokes.some((stroke) => !stroke.erase);
  const parts = [chosen && counted(chosen, "object"), painted && "a painted area"].filter(Boolean);
  $("summary").textContent = parts.length ? `Chosen: ${parts.join(" and ")}` : "Nothing is chosen.";
}

function render() {
  document.body.classList.toggle("empty", !filmstrip.photos.size);
  $("welcome").hidden = filmstrip.photos.size > 0;
  $("name").textContent = filmstrip.photos.get(wanted)?.name ?? "sceneedit";
  document.title = photo ? `${photo.name} · sceneedit` : "sceneedit";
  const state = photo?.unsaved ? " · not saved" : photo?.output ? " · saved" : "";
  $("facts").textContent = photo ? `${photo.width} × ${photo.height}${state}` : "";
  for (const button of $("tools").querySelectorAll("button")) button.ariaPressed = button.dataset.tool === pointer.tool;
  $("brush-size").hidden = !["brush", "eraser"].includes(pointer.tool);
  $("undo").disabled = !(choice.canUndo || photo?.done.length);
  $("undo").title = `Undo ${choice.canUndo ? "the last choice" : (photo?.done.at(-1) ?? "")} (Ctrl+Z)`;
  $("redo").disabled = !photo?.undone.length;
  $("redo").title = `Redo ${photo?.undone[0] ?? ""} (Ctrl+Y)`;
  $("compare").disabled = !photo?.done.length;
  $("compare").ariaPressed = Boolean(viewer.original);
  $("save").disabled = !photo;
  $("save").classList.toggle("primary", Boolean(photo?.unsaved));
  $("remove").disabled = $("translate").disabled = busy || choice.empty;
  $("clear").hidden = !choice.canUndo;
  $("show-job").hidden = filmstrip.photos.size < 2;
  $("show-job").disabled = job.running || !chosenClasses().length;
  renderObjects();
  viewer.draw();
}

function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
}

// Wiring

const clear = () => (pointer.drag ? pointer.cancel() : photo && choose(() => choice.clear()));
const remove = () => edit("Removing…");
const CLICKS = {
  undo,
  redo,
  compare,
  clear,
  remove,
  save: () => save(),
  translate: () => edit(`Painting a ${$("target").value}…`, $("target").value),
  add: () => $("files").click(),
  browse: () => $("files").click(),
  "passers-by": choosePassersBy,
  "show-job": planJob,
  "show-saving": () => ask($("saving")),
  "show-help": () => ask($("help")),
  "zoom-in": () => viewer.zoom(1.5),
  "zoom-out": () => viewer.zoom(1 / 1.5),
  "zoom-level": () => (viewer.fitted ? viewer.zoom(1 / (viewer.scale * devicePixelRatio)) : viewer.fit()),
};
const KEYS = {
  ...Object.fromEntries(TOOLS.map((tool, number) => [number + 1, () => setTool(tool)])),
  "[": () => $("brush-size").stepDown(6),
  "]": () => $("brush-size").stepUp(6),
  "+": CLICKS["zoom-in"],
  "=": CLICKS["zoom-in"],
  "-": CLICKS["zoom-out"],
  0: () => viewer.fit(),
  "?": CLICKS["show-help"],
  c: compare,
  enter: remove,
  delete: remove,
  escape: clear,
  pageup: () => open(filmstrip.neighbour(wanted, -1)),
  pagedown: () => open(filmstrip.neighbour(wanted, 1)),
  "ctrl+z": undo,
  "ctrl+y": redo,
  "ctrl+shift+z": redo,
  "ctrl+s": () => save(),
};

for (const [id, onclick] of Object.entries(CLICKS)) $(id).onclick = onclick;
for (const button of $("tools").querySelectorAll("button")) button.onclick = () => setTool(button.dataset.tool);
$("attached").onchange = () => photo && choose(() => (choice.selection = null));
$("saving").onclose = () => $("saving").returnValue === "download" && save({ download: true });
$("starting").onclose = () => $("starting").returnValue === "start" && startJob();
$("job").lastElementChild.onclick = () => {
  if (job.running) api.drop("job").then(() => tell("It stops after this photo."), report);
  else $("job").hidden = true;
};
$("files").onchange = ({ target }) => {
  upload([...target.files]);
  target.value = "";
};
for (const [id, property] of [["format", "value"], ["keep-metadata", "checked"]]) {
  $(id)[property] = JSON.parse(sessionStorage.getItem(id)) ?? $(id)[property];
  $(id).onchange = () => sessionStorage.setItem(id, JSON.stringify($(id)[property]));
}
// After a click on a control, Enter removes, and does not press that control again.
addEventListener("click", ({ detail, target }) => {
  if (detail && target.closest("button") && !document.querySelector("dialog[open]")) $("canvas").focus();
});
addEventListener("keydown", (event) => {
  const held = event.ctrlKey || event.metaKey ? `ctrl+${event.shiftKey ? "shift+" : ""}` : "";
  const action = KEYS[held + event.key.toLowerCase()];
  const taken = event.target.matches("select") || (event.key === "Enter" && event.target.matches("button"));
  if (!action || event.altKey || (taken && !held) || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  action();
  viewer.draw();
});
addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && upload([...clipboardData.files]));
addEventListener("dragleave", () => $("stage").classList.remove("dropping"));
addEventListener("dragover", (event) => {
  event.preventDefault();
  $("stage").classList.add("dropping");
});
addEventListener("drop", async (event) => {
  event.preventDefault();
  $("stage").classList.remove("dropping");
  const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
  const files = items.map((item) => (item.webkitGetAsEntry() ? filesIn(item.webkitGetAsEntry()) : item.getAsFile()));
  upload((await Promise.all(files)).flat());
});

queue("Starting…", async () => {
  let photos;
  [editor, photos, job] = await Promise.all(["editor", "photos", "job"].map(api.get));
  $("out").textContent = editor.out;
  $("target").append(...editor.targets.map((name) => new Option(name)));
  $("turning").hidden = !editor.targets.length;
  for (const one of photos) filmstrip.update(one);
  open(filmstrip.photos.has(location.hash.slice(1)) ? location.hash.slice(1) : photos[0]?.id);
  if (job.running) followJob(job).catch(report);
});

// The objects of the open picture, and what the user has chosen of them, in the API's terms.

const EMPTY = { objects: [], classes: [], keep: [], strokes: [] };
const probe = new OffscreenCanvas(1, 1).getContext("2d");

export class Choice {
  /** By id. Each gains its `path` once its outline has come. */
  found = new Map();
  listed = false;
  /** The server's answer to `now`, once it has come: all that will go. */
  selection = null;
  #history;

  /** `key` names the picture, so that the choice survives a reload. */
  constructor(key) {
    this.key = key;
    this.#history = [EMPTY, JSON.parse(sessionStorage.getItem(key))].filter(Boolean);
  }

  get now() {
    return this.#history.at(-1);
  }

  get empty() {
    const { objects, classes, strokes } = this.now;
    return !objects.length && !classes.length && strokes.every((stroke) => stroke.erase);
  }

  get canUndo() {
    return this.#history.length > 1;
  }

  change(changes) {
    this.#history.push({ ...this.now, ...changes });
    this.#store();
  }

  undo() {
    this.#history.pop();
    this.#store();
  }

  clear() {
    this.#history = [EMPTY];
    this.#store();
  }

  add({ outline, ...one }) {
    const path = outline && new Path2D(outline.map((polygon) => `M${polygon.join(" ")}Z`).join(""));
    this.found.set(one.id, { ...one, path });
  }

  /** Those that the server has forgotten cannot stay chosen. */
  list(objects, earlier) {
    for (const one of objects) this.found.set(one.id, this.found.get(one.id) ?? earlier?.found.get(one.id) ?? one);
    this.listed = true;
    if (![...this.now.objects, ...this.now.keep].every((id) => this.found.has(id))) {
      this.#history = [EMPTY, { ...EMPTY, strokes: this.now.strokes }];
    }
  }

  /** The smallest whose outline holds the point. */
  at([x, y]) {
    const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
    const under = [...this.found.values()].filter(({ path }) => path && probe.isPointInPath(path, x, y, "evenodd"));
    return under.sort((first, second) => area(first) - area(second))[0];
  }

  has({ id, label }) {
    const { objects, classes, keep } = this.now;
    const named = objects.includes(id) || classes.includes(label) || this.selection?.attached.includes(id);
    return Boolean(named) && !keep.includes(id);
  }

  set(one, chosen) {
    const [objects, keep] = [this.now.objects, this.now.keep].map((ids) => ids.filter((id) => id !== one.id));
    const anyway = this.now.classes.includes(one.label) || this.selection?.attached.includes(one.id);
    if (chosen) objects.push(one.id);
    else if (anyway) keep.push(one.id);
    this.change({ objects, keep });
  }

  setClass(name, chosen, kept = []) {
    const others = (ids) => ids.filter((id) => this.found.get(id).label !== name);
    const classes = [...this.now.classes.filter((other) => other !== name), ...(chosen ? [name] : [])];
    this.change({ classes, objects: others(this.now.objects), keep: [...others(this.now.keep), ...kept] });
  }

  #store() {
    this.selection = null;
    if (this.now === EMPTY) sessionStorage.removeItem(this.key);
    else sessionStorage.setItem(this.key, JSON.stringify(this.now));
  }
}

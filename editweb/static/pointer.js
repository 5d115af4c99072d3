// Mouse, touch and keyboard on the canvas, as clicks, boxes, strokes, pans and zooms.

import { clamp } from "./viewer.js";

const CLICK = 6; // CSS pixels that a click may slip
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** `position` is on the canvas, and the points of `drag` and those given to the handlers are in the photo. */
export class Pointer {
  tool = "point";
  position = null;
  byKeyboard = false;
  drag = null;
  #down = new Map();

  constructor(viewer, handlers) {
    Object.assign(this, { viewer, handlers });
    const listen = (kind, handle) =>
      viewer.canvas.addEventListener(kind, (event) => viewer.picture && handle(event), { passive: false });
    listen("pointerdown", (event) => this.#pressed(event));
    listen("pointermove", (event) => this.#moved(event));
    listen("pointerup", (event) => this.#down.delete(event.pointerId) && this.#end());
    listen("pointercancel", (event) => this.#down.delete(event.pointerId) && this.cancel());
    listen("pointerleave", () => this.drag || this.#hover(null));
    listen("contextmenu", (event) => event.preventDefault());
    listen("keydown", (event) => this.#key(event));
    listen("wheel", (event) => {
      event.preventDefault();
      viewer.zoom(2 ** clamp(-event.deltaY / (event.ctrlKey ? 60 : 300), -0.5, 0.5), ...this.#place(event));
    });
  }

  cancel() {
    this.drag = null;
    this.viewer.draw();
  }

  #place(event) {
    const { left, top } = this.viewer.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #pressed(event) {
    this.viewer.canvas.setPointerCapture(event.pointerId);
    this.#down.set(event.pointerId, (this.position = this.#place(event)));
    this.byKeyboard = false;
    if (this.#down.size > 1) this.cancel();
    else this.#begin(event.button ? "pan" : this.tool);
  }

  #moved(event) {
    const place = this.#place(event);
    const other = [...this.#down].find(([id]) => id !== event.pointerId)?.[1];
    const before = this.#down.get(event.pointerId);
    if (before) this.#down.set(event.pointerId, place);
    this.byKeyboard = false;
    if (!(before && other)) return this.#moveTo(place);
    this.viewer.zoom(distance(place, other) / Math.max(distance(before, other), 1), ...other);
    this.viewer.pan((place[0] - before[0]) / 2, (place[1] - before[1]) / 2);
  }

  #key(event) {
    const { viewer } = this;
    const room = [viewer.canvas.clientWidth, viewer.canvas.clientHeight];
    if (!(event.key in ARROWS || event.key === " ")) return;
    event.preventDefault();
    this.byKeyboard = true;
    this.position ??= room.map((side) => side / 2);
    if (event.key === " ") {
      const starts = !this.drag;
      if (starts) this.#begin(this.tool);
      if (!starts || this.tool === "point") this.#end();
      return;
    }
    const wanted = ARROWS[event.key].map((step, axis) => this.position[axis] + step * (event.shiftKey ? 2 : 16));
    const place = wanted.map((at, axis) => clamp(at, 8, room[axis] - 8));
    viewer.pan(place[0] - wanted[0], place[1] - wanted[1]);
    if (viewer.original) viewer.split = place[0] / room[0];
    this.#moveTo(place);
  }

  #begin(tool) {
    const { viewer, position } = this;
    const onDivider = Math.abs(position[0] - viewer.split * viewer.canvas.clientWidth) < 30;
    if (viewer.original) tool = onDivider || viewer.fitted ? "divider" : "pan";
    this.drag = { tool, start: position, points: [viewer.toPhoto(position)] };
    this.#moveTo(position);
  }

  #moveTo(place) {
    const { viewer, drag, position } = this;
    if (drag?.tool === "point" && distance(place, drag.start) > CLICK) drag.tool = "pan";
    if (drag?.tool === "pan") viewer.pan(place[0] - position[0], place[1] - position[1]);
    else if (drag?.tool === "divider") viewer.split = clamp(place[0] / viewer.canvas.clientWidth, 0, 1);
    else drag?.points.push(viewer.toPhoto(place));
    this.#hover(place);
  }

  #hover(place) {
    this.position = place;
    this.handlers.hover(place && this.viewer.toPhoto(place));
    this.viewer.draw();
  }

  #end() {
    const { tool, points, start } = this.drag ?? {};
    this.cancel();
    if (tool === "point" || (tool === "box" && distance(start, this.position) <= CLICK)) this.handlers.click(points[0]);
    else if (tool === "box") this.handlers.box(boxBetween(points[0], points.at(-1)));
    else if (tool === "brush" || tool === "eraser") this.handlers.stroke(points, tool === "eraser");
  }
}

export function boxBetween([x0, y0], [x1, y1]) {
  return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
}

function distance([x0, y0], [x1, y1]) {
  return Math.hypot(x1 - x0, y1 - y0);
}

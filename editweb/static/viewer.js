// The canvas: a photo of any size under zoom and pan, and its comparison with the original.

import * as api from "./api.js";

const MAX_SCALE = 48;
const MAX_SIDE = 4096;
const TOOLBAR = 68; // CSS pixels at the bottom, which the photo can be moved out of

/** One version of a photo: all of it at a screen's size, and what is in view at the size that the zoom needs. */
export class Picture {
  static async load(photo, version) {
    const path = `photos/${photo.id}/picture?version=${version}`;
    return Object.assign(new Picture(), { photo, path, whole: await createImageBitmap(await api.file(path)) });
  }

  async refine(box, density) {
    const side = Math.min(Math.ceil(Math.max(box[2] - box[0], box[3] - box[1]) * Math.min(density, 1)), MAX_SIDE);
    const path = (this.wanted = `${this.path}&box=${box}&side=${side}`);
    if (density <= this.whole.width / this.photo.width || path === this.detail?.path) return;
    const bitmap = await createImageBitmap(await api.file(path));
    if (path === this.wanted) this.detail = { path, box, bitmap };
  }

  draw(context) {
    context.drawImage(this.whole, 0, 0, this.photo.width, this.photo.height);
    if (this.detail) drawInBox(context, this.detail.bitmap, this.detail.box);
  }
}

export function drawInBox(context, image, [x0, y0, x1, y1]) {
  context.drawImage(image, x0, y0, x1 - x0, y1 - y0);
}

/** `scale` is in CSS pixels for each of the photo's, and `x` and `y` are where its corner lies on the canvas. */
export class Viewer {
  picture = null;
  original = null;
  split = 0.5;
  scale = 1;
  x = 0;
  y = 0;
  #fitted = true;
  #frame = 0;
  #timer = 0;

  constructor(canvas, { overlay, moved, loading }) {
    Object.assign(this, { canvas, overlay, moved, loading });
    new ResizeObserver(() => this.#resize()).observe(canvas);
  }

  show(picture) {
    const another = picture?.photo.id !== this.picture?.photo.id;
    this.picture = picture;
    if (another) this.fit();
    else this.#changed();
  }

  /** The divider starts at the photo's column `x`. */
  compare(original, x) {
    this.original = original;
    this.split = x ? clamp((this.x + x * this.scale) / this.canvas.clientWidth, 0.08, 0.92) : 0.5;
    this.#changed();
  }

  get fitted() {
    return this.#fitted;
  }

  fit() {
    this.zoom(0);
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    if (!this.picture) return this.draw();
    const { width, height } = this.picture.photo;
    const fit = Math.min(this.canvas.clientWidth / width, (this.canvas.clientHeight - TOOLBAR) / height, 4);
    const scale = factor ? Math.max(Math.min(this.scale * factor, MAX_SCALE), Math.min(fit, 1 / devicePixelRatio)) : fit;
    this.x = x - ((x - this.x) * scale) / this.scale;
    this.y = y - ((y - this.y) * scale) / this.scale;
    this.scale = scale;
    this.#fitted = scale === fit;
    this.pan(0, 0);
  }

  pan(across, down) {
    const place = (start, length, room) => (length <= room ? (room - length) / 2 : clamp(start, room - length, 0));
    this.x = place(this.x + across, this.picture.photo.width * this.scale, this.canvas.clientWidth);
    this.y = place(this.y + down, this.picture.photo.height * this.scale, this.canvas.clientHeight - TOOLBAR);
    this.#changed();
  }

  /** From the canvas's pixels to the photo's. */
  toPhoto([x, y]) {
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  draw() {
    this.#frame ||= requestAnimationFrame(() => this.#paint());
  }

  #resize() {
    this.canvas.width = Math.round(this.canvas.clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(this.canvas.clientHeight * devicePixelRatio);
    this.zoom(this.#fitted ? 0 : 1);
    this.#paint();
  }

  #changed() {
    this.draw();
    this.moved();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.picture && this.#refine(), 120);
  }

  async #refine() {
    const { width, height } = this.picture.photo;
    const corners = [...this.toPhoto([0, 0]), ...this.toPhoto([this.canvas.clientWidth, this.canvas.clientHeight])];
    const box = corners.map((at, n) => clamp(n < 2 ? Math.floor(at) : Math.ceil(at), 0, n % 2 ? height : width));
    const pictures = [this.picture, this.original].filter(Boolean);
    await this.loading(Promise.all(pictures.map((one) => one.refine(box, this.scale * devicePixelRatio))));
    this.draw();
  }

  #paint() {
    this.#frame = 0;
    const context = this.canvas.getContext("2d");
    context.reset();
    if (!this.picture) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.imageSmoothingEnabled = this.scale * devicePixelRatio < 3;
    this.#inPhoto(context, () => this.picture.draw(context));
    if (this.original) this.#paintOriginal(context);
    else this.#inPhoto(context, () => this.overlay(context, 1 / this.scale));
  }

  #paintOriginal(context) {
    const [x, height] = [this.split * this.canvas.clientWidth, this.canvas.clientHeight];
    context.save();
    context.beginPath();
    context.rect(0, 0, x, height);
    context.clip();
    this.#inPhoto(context, () => this.original.draw(context));
    context.restore();
    Object.assign(context, { fillStyle: "#fff", shadowColor: "#000", shadowBlur: 6, font: "600 13px system-ui" });
    context.fillRect(x - 1, 0, 2, height);
    context.beginPath();
    context.roundRect(x - 7, height / 2 - 22, 14, 44, 7);
    context.fill();
    context.fillText("After", x + 18, height / 2 + 5);
    context.textAlign = "right";
    context.fillText("Before", x - 18, height / 2 + 5);
  }

  #inPhoto(context, paint) {
    context.save();
    context.translate(this.x, this.y);
    context.scale(this.scale, this.scale);
    paint();
    context.restore();
  }
}

export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

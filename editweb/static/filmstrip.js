// The row of photos. Thumbnails are fetched one at a time, as they come into view.

import * as api from "./api.js";

export class Filmstrip {
  /** By id, in their order. */
  photos = new Map();
  #buttons = new Map();
  #visible = new Set();
  #outcomes = new Map();
  #loading = false;

  constructor(element, open) {
    Object.assign(this, { element, open });
    this.observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) this.#visible[isIntersecting ? "add" : "delete"](target);
      this.#loadThumbnails();
    });
  }

  /** `outcome` is what the folder's job made of it. */
  update(photo, outcome) {
    const button = this.#buttons.get(photo.id) ?? this.#addButton(photo);
    if (outcome || photo.version !== this.photos.get(photo.id)?.version) this.#outcomes.set(photo.id, outcome);
    this.photos.set(photo.id, photo);
    const done = { failed: "failed", "nothing found": "none found" }[this.#outcomes.get(photo.id)];
    const badge = done ?? (photo.unsaved ? "not saved" : photo.output && "saved");
    if (badge) button.dataset.badge = badge;
    else delete button.dataset.badge;
    button.ariaLabel = button.title = badge ? `${photo.name}: ${badge}` : photo.name;
    this.#loadThumbnails();
  }

  select(id) {
    for (const [other, button] of this.#buttons) button.ariaCurrent = String(other === id);
    this.#buttons.get(id).scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  neighbour(id, step) {
    const ids = [...this.photos.keys()];
    return ids[ids.indexOf(id) + step];
  }

  #addButton({ id }) {
    const button = Object.assign(document.createElement("button"), { onclick: () => this.open(id), value: id });
    button.append(Object.assign(new Image(), { alt: "" }));
    this.element.append(button);
    this.observer.observe(button);
    this.#buttons.set(id, button);
    return button;
  }

  async #loadThumbnails() {
    const button = [...this.#visible].find((one) => one.dataset.version !== this.photos.get(one.value).version);
    if (this.#loading || !button) return;
    this.#loading = true;
    button.dataset.version = this.photos.get(button.value).version;
    try {
      const thumbnail = await api.file(`photos/${button.value}/thumbnail`);
      URL.revokeObjectURL(button.firstChild.src);
      button.firstChild.src = URL.createObjectURL(thumbnail);
    } catch {
      button.dataset.badge = "failed"; // opening it says why
    }
    this.#loading = false;
    this.#loadThumbnails();
  }
}

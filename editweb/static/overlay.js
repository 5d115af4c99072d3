// What is drawn over the photo: outlines, labels, what will go, and the pointer. All is in the photo's pixels.

import { boxBetween } from "./pointer.js";
import { drawInBox } from "./viewer.js";

const GOES = "#ff2d87";
const STAYS = "#3ddc97";
const MAX_LABELS = 12;

/** The server's mask, in the colour of what goes. */
export async function tinted({ box, png }) {
  const mask = await createImageBitmap(new Blob([Uint8Array.from(atob(png), (byte) => byte.charCodeAt(0))]));
  const context = new OffscreenCanvas(mask.width, mask.height).getContext("2d");
  context.drawImage(mask, 0, 0);
  Object.assign(context, { globalCompositeOperation: "source-in", fillStyle: GOES });
  context.fillRect(0, 0, mask.width, mask.height);
  return { box, image: context.canvas };
}

/** `unit` is a CSS pixel's size. */
export function drawOverlay(context, unit, { choice, hovered, pointer, brushSize }) {
  Object.assign(context, { lineCap: "round", lineJoin: "round", imageSmoothingEnabled: true });
  const objects = [...choice.found.values()];
  const { drag } = pointer;
  const drawing = drag?.tool === "brush" || drag?.tool === "eraser";

  context.globalAlpha = 0.5;
  context.fillStyle = GOES;
  if (choice.selection?.mask) drawInBox(context, choice.selection.mask.image, choice.selection.mask.box);
  if (!choice.selection) {
    for (const one of objects) if (one.path && choice.has(one)) context.fill(one.path, "evenodd");
    for (const stroke of choice.now.strokes) drawStroke(context, stroke);
  }
  if (drawing) drawStroke(context, { points: drag.points, width: brushSize * unit, erase: drag.tool === "eraser" });
  context.globalAlpha = 1;

  const colourOf = (one) => (choice.has(one) ? GOES : choice.now.keep.includes(one.id) ? STAYS : "#fff");
  for (const one of objects) {
    const strong = one.id === hovered?.id;
    context.globalAlpha = strong || colourOf(one) !== "#fff" ? 1 : 0.65;
    context.setLineDash(one.path ? [] : [3 * unit, 6 * unit]);
    drawLine(context, one.path ?? rectangle(one.box), colourOf(one), (strong ? 2.5 : 1.25) * unit);
  }
  context.setLineDash([]);
  context.globalAlpha = 1;
  const labelled = objects.filter(({ box }) => box[2] - box[0] > 45 * unit).slice(0, MAX_LABELS);
  for (const one of [...labelled, ...(hovered ? [hovered] : [])]) drawLabel(context, one, unit, choice.has(one));

  if (drag?.tool === "box") drawLine(context, rectangle(boxBetween(drag.points[0], drag.points.at(-1))), GOES, 2 * unit);
  const brushing = pointer.tool === "brush" || pointer.tool === "eraser";
  if (pointer.position && (brushing || pointer.byKeyboard)) {
    const ring = new Path2D();
    ring.arc(...pointer.viewer.toPhoto(pointer.position), (brushing ? brushSize / 2 : 7) * unit, 0, 2 * Math.PI);
    drawLine(context, ring, "#fff", 1.5 * unit);
  }
}

function drawStroke(context, { points, width, erase }) {
  Object.assign(context, { strokeStyle: erase ? STAYS : GOES, lineWidth: width });
  context.stroke(new Path2D(`M${points[0]}L${points.join(" ")}`));
}

/** With a dark rim, so that it shows on any photo. */
function drawLine(context, path, colour, width) {
  Object.assign(context, { strokeStyle: "#0007", lineWidth: 2.2 * width });
  context.stroke(path);
  Object.assign(context, { strokeStyle: colour, lineWidth: width });
  context.stroke(path);
}

function drawLabel(context, { label, box }, unit, chosen) {
  context.save();
  context.translate((box[0] + box[2]) / 2, Math.max(box[1], 22 * unit));
  context.scale(unit, unit);
  Object.assign(context, { font: "12px system-ui", textAlign: "center", fillStyle: chosen ? "#d81b67" : "#1b1d22dd" });
  const width = context.measureText(label ?? "object").width + 14;
  context.beginPath();
  context.roundRect(-width / 2, -21, width, 19, 9.5);
  context.fill();
  context.fillStyle = "#fff";
  context.fillText(label ?? "object", 0, -7.5);
  context.restore();
}

function rectangle([x0, y0, x1, y1]) {
  const path = new Path2D();
  path.rect(x0, y0, x1 - x0, y1 - y0);
  return path;
}

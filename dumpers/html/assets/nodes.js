// Draws one node: an operation, a closed block, or a port where values enter or leave.

import { svg } from "./dom.js";
import { indexOf } from "./model.js";
import { counted, formatBytes, formatCount, formatMacs } from "./numbers.js";

/** @import { Paint } from "./colours.js" */
/** @import { Face, Finding, SceneNode } from "./facts.js" */
/** @import { Model } from "./model.js" */

// faces.py reserves the room by these measures.
const HEAD = 26;
const ROW = 15;
const PADDING = 9;
const MOST_NARROWING = 1.25;

const SANS = getComputedStyle(document.body).fontFamily;
const MONO = getComputedStyle(document.body).getPropertyValue("--mono");
const FONTS = { title: `600 13px ${SANS}`, note: `11px ${SANS}`, code: `10.5px ${MONO}` };
const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);

/** @typedef {keyof typeof FONTS} Font */

/**
 * @param {string} text
 * @param {Font} font
 */
function widthOf(text, font) {
  ruler.font = FONTS[font];
  return ruler.measureText(text).width;
}

/**
 * Return the text, cut in the middle to fit. Fonts differ, so Python's estimate may be short.
 * @param {string} text
 * @param {Font} font
 * @param {number} room
 */
function fitted(text, font, room) {
  const width = widthOf(text, font);
  if (!text || width <= room + 4) return text;
  const kept = Math.floor((text.length * room) / width) - 2;
  if (kept < 1) return "";
  return `${text.slice(0, Math.floor(kept / 3))}…${text.slice(text.length - Math.ceil((kept * 2) / 3))}`;
}

/**
 * Return one text at the left and one at the right. The one that is not `first` gives way.
 * @param {[string, Font]} left
 * @param {[string, Font]} right
 * @param {{ y: number, width: number, first: "left" | "right", inset?: number }} place
 */
function pair(left, right, { y, width, first, inset = PADDING }) {
  const [major, minor] = first === "left" ? [left, right] : [right, left];
  const room = width - inset - PADDING;
  // A little too wide a text is narrowed, and not cut.
  const excess = widthOf(...major) / room;
  const isNarrowed = excess > 1 && excess < MOST_NARROWING;
  const majorText = isNarrowed ? major[0] : fitted(...major, room);
  const narrowed = isNarrowed ? { textLength: room, lengthAdjust: "spacingAndGlyphs" } : {};
  const [leftFit, rightFit] = first === "left" ? [narrowed, {}] : [{}, narrowed];
  const minorText = fitted(...minor, room - widthOf(majorText, major[1]) - 6);
  const [leftText, rightText] = first === "left" ? [majorText, minorText] : [minorText, majorText];
  return [
    leftText && svg("text", { class: left[1], x: inset, y, ...leftFit }, leftText),
    rightText &&
      svg("text", { class: `${right[1]} end`, x: width - PADDING, y, ...rightFit }, rightText),
  ];
}

/**
 * @param {string} name
 * @param {string} text
 * @param {number} x
 */
function pill(name, text, x, y = -9) {
  const width = Math.max(15, widthOf(text, "note") + 9);
  return svg(
    "g",
    { class: `pill ${name}`, transform: `translate(${x} ${y})` },
    svg("rect", { width, height: 15, rx: 7.5 }),
    svg("text", { x: width / 2, y: 11.3 }, text),
  );
}

/**
 * @param {number} width
 * @param {number} height
 */
function opener(width, height) {
  return svg(
    "g",
    { class: "opener", transform: `translate(${width - 26} ${height})` },
    svg("title", {}, "Open"),
    svg("rect", { width: 20, height: 20, rx: 5 }),
    svg("path", { d: "M8 5.5l4.5 4.5L8 14.5" }),
  );
}

/**
 * @param {Face} face
 * @param {number} width
 * @param {boolean} canOpen
 */
function operationBody({ title, note, rows, height }, width, canOpen) {
  const head = `M0 ${HEAD}V6a6 6 0 0 1 6-6H${width - 6}a6 6 0 0 1 6 6V${HEAD}z`;
  return [
    svg("rect", { class: rows.length ? "card" : "head", width, height, rx: 6 }),
    rows.length > 0 && svg("path", { class: "head", d: head }),
    svg("rect", { class: "outline", width, height, rx: 6 }),
    ...pair([title, "title"], [note, "note"], {
      y: 17.5,
      width: width - (canOpen ? 20 : 0),
      first: "left",
    }),
    ...rows.flatMap(([key, value], at) =>
      pair([key, "note"], [value, "code"], { y: HEAD + 13 + ROW * at, width, first: "right" }),
    ),
    canOpen && opener(width + 3, 3),
  ];
}

/**
 * @param {Model} model
 * @param {number} at
 * @param {Face} face
 * @param {number} width
 * @param {Paint} paint
 */
function blockBody(model, at, { title, note, height }, width, { shares = [] }) {
  const { operations, weights, macs, uncounted, counts } = model.totals(at);
  const amounts = [
    counted(operations, "op"),
    weights && formatBytes(weights),
    macs && `${uncounted ? "≥ " : ""}${formatMacs(macs)} MACs`,
  ];
  const types = counts.type.map(([type, count]) => `${formatCount(count)} ${type}`);
  while (types.length > 1 && widthOf(types.join(", "), "note") > width - 24) types.pop();
  const whole = shares.reduce((sum, [, share]) => sum + share, 0);
  let x = 12;
  const bar = shares.map(([tint, share]) => {
    const length = ((width - 24) * share) / whole;
    x += length;
    const box = { x: x - length, y: height - 11, width: Math.max(1, length - 1), height: 4 };
    return svg("rect", { ...box, rx: 1, style: `fill: ${tint}` });
  });
  const behind = model.parts[at].kind === "copies" ? [8, 4] : [];
  const line = { width, first: /** @type {const} */ ("left"), inset: 12 };
  return [
    ...behind.map((offset) =>
      svg("rect", { class: "behind", x: offset, y: offset, width, height, rx: 9 }),
    ),
    svg("rect", { class: "head", width, height, rx: 9 }),
    svg("rect", { class: "outline", width, height, rx: 9 }),
    ...pair([title, "title"], [note, "title"], {
      ...line,
      y: 22,
      width: width - 22,
      first: "right",
    }),
    ...pair([amounts.filter(Boolean).join(" · "), "note"], ["", "note"], { ...line, y: 40 }),
    ...pair([types.join(", "), "note"], ["", "note"], { ...line, y: 55 }),
    ...bar,
    opener(width, 7),
  ];
}

/**
 * @param {Face} face
 * @param {number} width
 */
function portBody({ title, note, height }, width) {
  return [
    svg("rect", { class: "card", width, height, rx: height / 2 }),
    svg("rect", { class: "outline", width, height, rx: height / 2 }),
    ...pair([title, "code"], [note, "note"], { y: 16, width: width - 3, first: "left", inset: 12 }),
  ];
}

/** @param {Finding[]} findings */
function findingMark(findings) {
  const isError = findings.some((finding) => finding.severity === "error");
  const text = `${isError ? "✕" : "!"}${findings.length > 1 ? ` ${formatCount(findings.length)}` : ""}`;
  return pill(isError ? "error" : "warning", text, -7, -8);
}

/**
 * @param {Model} model
 * @param {SceneNode} node
 * @param {number[]} box
 * @param {Paint} paint
 * @param {number} matches How many results of the search lie in it.
 */
export function drawNode(model, node, [left, top, width, height], paint, matches) {
  const { target } = node;
  const face = typeof node.face === "number" ? model.facts.faces[node.face] : node.face;
  const shape = { o: "operation", b: "block", v: "port" }[target[0]];
  const operation = shape === "operation" ? model.operations[indexOf(target)] : undefined;
  const words = [model.describe(target), operation?.name].filter(Boolean).join("\n");
  const findings = model.findings.get(target);
  let body = [];
  if (operation) body = operationBody(face, width, Boolean(operation.calls));
  else if (shape === "block") body = blockBody(model, indexOf(target), face, width, paint);
  else body = portBody(face, width);
  return svg(
    "g",
    {
      class: `node ${shape}${paint.tint ? " tinted" : ""}${matches ? " match" : ""}`,
      role: "button",
      "aria-label": words,
      "data-target": target,
      transform: `translate(${left} ${top})`,
      style: paint.tint && `--tint: ${paint.tint}`,
    },
    svg("title", {}, words),
    svg("rect", { class: "halo", x: -4, y: -4, width: width + 8, height: height + 8, rx: 11 }),
    ...body,
    paint.badge && pill("badge", fitted(paint.badge, "note", width), -8, height - 3),
    findings && findingMark(findings),
    shape === "block" && matches > 0 && pill("matches", counted(matches, "match", "matches"), 24),
  );
}

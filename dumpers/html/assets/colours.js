// What the colours mean. Each colour also comes with its words, so the page reads without it.

import { fill, html, span } from "./dom.js";
import { indexOf } from "./model.js";
import { formatCount, formatMacs, formatSeconds, formatShare } from "./numbers.js";

/** @import { Category, Target, Value } from "./facts.js" */
/** @import { Model } from "./model.js" */

/**
 * @typedef {object} Paint
 * @property {string} [tint] A CSS colour.
 * @property {string} [badge] The same in words.
 * @property {[string, number][]} [shares] For a block: colours, and how much of it has each.
 */

/** @typedef {{ paint: (target: Target) => Paint, legend: HTMLElement[] }} Colouring */

const HUES = 8;
const KINDS = ["product", "conversion", "rearrangement", "shape", "subgraph"];
const MOST_IN_LEGEND = 10;

/**
 * Return the names of the colourings that the model has facts for, the default first.
 * @param {Model} model
 * @returns {Map<string, string>}
 */
export function colourings(model) {
  const totals = model.facts.graphs.map((graph) => model.totals(graph.part));
  /** @type {[string, string, boolean][]} */
  const all = [
    ["backend", "Backend", totals.some((total) => total.counts.backend.length > 1)],
    ["kind", "Kind of operator", true],
    ["backend", "Backend", totals.some((total) => total.counts.backend.length)],
    ["precision", "Precision", totals.some((total) => total.counts.precision.length)],
    ["phase", "Phase", totals.some((total) => total.counts.phase.length)],
    ["macs", "MACs", totals.some((total) => total.macs)],
    ["time", "Time", totals.some((total) => total.seconds)],
    ["values", "Largest value", model.values.some((value) => value.range && !value.isConstant)],
    ["weights", "Largest weight", model.values.some((value) => value.range && value.isConstant)],
  ];
  return new Map(all.filter(([, , isKnown]) => isKnown).map(([name, words]) => [name, words]));
}

/**
 * @param {Model} model
 * @param {string} name
 * @param {Target[]} targets Those in the picture.
 * @param {number} part The one that is shown.
 * @returns {Colouring}
 */
export function colouring(model, name, targets, part) {
  if (name === "macs") return byAmount(model, "macs", formatMacs, targets, part);
  if (name === "time") return byAmount(model, "seconds", formatSeconds, targets, part);
  if (name === "values" || name === "weights") return byRange(model, name === "weights", targets);
  return byCategory(model, /** @type {Category} */ (name), part);
}

/**
 * @param {Model} model
 * @param {Category} category
 * @param {number} part
 * @returns {Colouring}
 */
function byCategory(model, category, part) {
  const everywhere = model.facts.graphs.flatMap(
    (graph) => model.totals(graph.part).counts[category],
  );
  const names = category === "kind" ? KINDS : [...new Set(everywhere.map(([name]) => name))];
  /** @param {string} name */
  const tint = (name) =>
    names.includes(name) ? `var(--hue-${names.indexOf(name) % HUES})` : "var(--plain)";
  const legend = model
    .totals(part)
    .counts[category].slice(0, MOST_IN_LEGEND)
    .map(([name, count]) =>
      span("key", swatch(tint(name)), name, span("faint", formatCount(count))),
    );
  /** @type {(target: Target) => Paint} */
  const paint = (target) => {
    if (target[0] === "o") {
      const name = model.operations[indexOf(target)][category];
      // An operator's name already tells its kind.
      return name ? { tint: tint(name), badge: category === "kind" ? "" : name } : {};
    }
    const counts = model.totals(indexOf(target)).counts[category];
    const words = counts.slice(0, 2).map(([name, count]) => `${name} ${formatCount(count)}`);
    return {
      badge: category === "kind" ? "" : [...words, ...(counts.length > 2 ? ["…"] : [])].join(" · "),
      shares: counts.map(([name, count]) => [tint(name), count]),
    };
  };
  return { paint, legend };
}

/**
 * @param {Model} model
 * @param {"macs" | "seconds"} measure
 * @param {(amount: number) => string} format
 * @param {Target[]} targets
 * @param {number} part
 * @returns {Colouring}
 */
function byAmount(model, measure, format, targets, part) {
  /** @param {Target} target */
  const facts = (target) =>
    target[0] === "o" ? model.operations[indexOf(target)] : model.totals(indexOf(target));
  const amounts = targets.map((target) => (target[0] === "v" ? 0 : (facts(target)[measure] ?? 0)));
  const most = Math.max(0, ...amounts);
  const whole = model.totals(part)[measure] ?? 0;
  const hasShares = measure !== "macs" || model.facts.hasShares;
  const atLeast = measure === "macs" && model.totals(part).uncounted ? "≥ " : "";
  /** @type {(target: Target) => Paint} */
  const paint = (target) => {
    const amount = facts(target)[measure];
    const isShort = measure === "macs" && facts(target).uncounted;
    if (!amount) return isShort ? { badge: "unknown" } : {};
    const share = hasShares && whole >= amount ? ` · ${formatShare(amount, whole)}` : "";
    return {
      tint: heatTint(amount / most),
      badge: `${isShort ? "≥ " : ""}${format(amount)}${share}`,
    };
  };
  const scale = span("key", "0", span("ramp"), format(most));
  const total = span(
    "key faint",
    whole ? `of ${atLeast}${format(whole)} in this block` : "none known in this block",
  );
  return { paint, legend: most ? [scale, total] : [total] };
}

/**
 * Colour by the widest range among the results, or among the weights, on a logarithmic scale.
 * @param {Model} model
 * @param {boolean} isOfWeights
 * @param {Target[]} targets
 * @returns {Colouring}
 */
function byRange(model, isOfWeights, targets) {
  /** @param {Value | undefined} value */
  const size = (value) => (value?.isNotFinite ? Number.POSITIVE_INFINITY : (value?.peak ?? 0));
  /** @type {Map<Target, Value>} */
  const widest = new Map();
  for (const target of targets.filter((target) => target[0] !== "v")) {
    for (const at of target[0] === "o" ? [indexOf(target)] : model.operationsIn(indexOf(target))) {
      const { inputs, outputs } = model.operations[at];
      for (const end of isOfWeights ? inputs.map(([value]) => value) : outputs) {
        const value = model.values[end];
        const counts = value?.range && Boolean(value.isConstant) === isOfWeights;
        const isWider = !widest.has(target) || size(value) > size(widest.get(target));
        if (counts && isWider) widest.set(target, value);
      }
    }
  }
  const most = Math.max(0, ...[...widest.values()].map((value) => value.peak ?? 0));
  /** @type {(target: Target) => Paint} */
  const paint = (target) => {
    const value = widest.get(target);
    const heat = Math.min(1, Math.log1p(size(value)) / (Math.log1p(most) || 1));
    return value ? { tint: heatTint(heat), badge: value.range } : {};
  };
  const scale = span("key", "0", span("ramp"), `±${Number(most.toPrecision(3))}`);
  return { paint, legend: [widest.size ? scale : span("key faint", "none known in this block")] };
}

/** @param {number} heat From 0 to 1. */
function heatTint(heat) {
  return `color-mix(in oklab, var(--hot) ${Math.round(100 * heat)}%, var(--cool))`;
}

/** @param {string} tint */
function swatch(tint) {
  return html("i", { class: "swatch", style: `--tint: ${tint}` });
}

/**
 * @param {HTMLSelectElement} menu
 * @param {Map<string, string>} choices
 */
export function offer(menu, choices) {
  fill(menu, ...[...choices].map(([value, words]) => html("option", { value }, words)));
}

// The way from the top of the model down to a block, through blocks and calls.

import { button, fill, html, span } from "./dom.js";
import { formatCount } from "./numbers.js";

/** @import { Model } from "./model.js" */
/** @typedef {[number, number[]][]} Path Each part, with the calls that lead to its graph. */

/**
 * @param {Model} model
 * @param {number} part
 * @param {number[]} via Calls to prefer, where a graph has several callers.
 * @returns {Path}
 */
export function pathTo(model, part, via) {
  /** @type {number[][]} */
  const stretches = [];
  /** @type {number[]} */
  const calls = [];
  const unused = [...via];
  for (let at = part; ; ) {
    stretches.unshift(model.ancestry(at).reverse());
    const graph = model.facts.graphs[model.parts[at].graph];
    const chosen = unused.findLastIndex((call) =>
      model.operations[call]?.calls?.some(([, callee]) => callee === graph.part),
    );
    const caller = chosen < 0 ? graph.caller : unused.splice(chosen)[0];
    if (caller < 0) break;
    calls.unshift(caller);
    at = model.operations[caller].part;
  }
  return stretches.flatMap((parts, level) =>
    parts.map((at) => /** @type {Path[0]} */ ([at, calls.slice(0, level)])),
  );
}

/**
 * Write the path as links. A copy gets arrows that lead to the same place in the other copies.
 * @param {HTMLElement} element
 * @param {Model} model
 * @param {Path} path
 * @param {(part: number, via: number[]) => void} open
 */
export function showPath(element, model, path, open) {
  const crumbs = path.flatMap(([part, via], level) => {
    const { name, kind, parent } = model.parts[part];
    if (kind === "copies") return [];
    const current = level === path.length - 1 ? "location" : undefined;
    const link = button(
      { class: "link", title: name, "aria-current": current },
      () => open(part, via),
      name,
    );
    const copies = model.parts[parent]?.kind === "copies" ? model.parts[parent].parts : [];
    const place = copies.indexOf(part);
    /** @type {(step: number, words: string, sign: string) => HTMLElement} */
    const arrow = (step, words, sign) => {
      const other = copies[(place + step + copies.length) % copies.length];
      return button(
        { "aria-label": words, title: words },
        () => open(counterpart(model, path, level, other), via),
        sign,
      );
    };
    const words = `${formatCount(place + 1)} of ${formatCount(copies.length)}`;
    const pager =
      place >= 0 &&
      span("pager", arrow(-1, "Previous copy", "‹"), words, arrow(1, "Next copy", "›"));
    return [html("li", {}, link, pager)];
  });
  fill(element, ...crumbs);
}

/**
 * Return the part of another copy that lies where the path ends.
 * @param {Model} model
 * @param {Path} path
 * @param {number} level Where the path's own copy is.
 * @param {number} copy
 */
function counterpart(model, path, level, copy) {
  let twin = copy;
  for (let at = level + 1; at < path.length; at++) {
    const place = model.parts[path[at - 1][0]].parts.indexOf(path[at][0]);
    if (model.parts[twin].parts[place] === undefined) break;
    twin = model.parts[twin].parts[place];
  }
  return twin;
}

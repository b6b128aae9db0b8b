// The compact listing of the block in the picture. It follows the selection.

import { html, span } from "./dom.js";
import { List } from "./list.js";
import { indexOf } from "./model.js";

/** @import { Target } from "./facts.js" */
/** @import { Model } from "./model.js" */

const MOST_HOPS = 100;

/**
 * Return a line of irdump's notation, with its ids and its operator set off.
 * @param {string} line
 */
export function highlighted(line) {
  // The pieces alternate: plain text, then a quoted name, an id or the name before a bracket.
  const pieces = line.split(/("(?:[^"\\]|\\.)*"|%\d+|(?<=^|= |@\d+_)[A-Za-z][\w.:-]*(?=\())/);
  const classes = /** @type {Record<string, string>} */ ({ '"': "faint", "%": "id" });
  return pieces.map((piece, at) => (at % 2 ? span(classes[piece[0]] ?? "strong", piece) : piece));
}

export class Listing {
  /**
   * @param {HTMLElement} element
   * @param {Model} model
   * @param {(target: Target) => void} reveal
   */
  constructor(element, model, reveal) {
    this.model = model;
    this.part = -1;
    /** @type {List<number>} A row is an operation or, as its complement, the heading of a part. */
    this.list = new List(
      element,
      19,
      (row) => this.render(row),
      (row) => reveal(row < 0 ? `b${~row}` : `o${row}`),
    );
  }

  /**
   * @param {number} part
   * @param {Target} target
   */
  show(part, target) {
    const { model, list } = this;
    if (part !== this.part) {
      this.part = part;
      list.element.scrollTo(0, 0);
      list.set(this.rowsOf(part));
    }
    if (!target) return list.mark(-1);
    if (target[0] === "b") {
      const inside = new Set(model.operationsIn(indexOf(target)));
      const first = list.rows.findIndex((row) => inside.has(row));
      return list.mark(list.rows[first - 1] < 0 ? first - 1 : first);
    }
    // Constants and shape arithmetic have no line, and appear in that of their user.
    let at = target[0] === "o" ? indexOf(target) : model.anchor(target);
    for (let hops = 0; at >= 0 && !model.operations[at].line && hops < MOST_HOPS; hops++) {
      at = model.consumers.get(at)?.[0] ?? -1;
    }
    list.mark(at < 0 ? -1 : list.rows.indexOf(at));
  }

  /** @param {number} part */
  rowsOf(part) {
    const rows = [];
    let heading = part;
    for (const at of this.model.operationsIn(part)) {
      const operation = this.model.operations[at];
      if (!operation.line) continue;
      const pictured = this.model.pictured(operation.part);
      if (pictured !== heading) rows.push(~pictured);
      heading = pictured;
      rows.push(at);
    }
    return rows;
  }

  /** @param {number} row */
  render(row) {
    const { model } = this;
    if (row < 0) {
      const { name, kind } = model.parts[~row];
      const path = [model.scope(~row), kind !== "block" && name].filter(Boolean);
      return html("div", { class: "heading" }, path.join(" "));
    }
    const { line = "", outputs } = model.operations[row];
    const types = outputs.slice(0, 4).flatMap((value) => model.values[value]?.type || []);
    return html("div", {}, span("", ...highlighted(line)), span("faint", types.join(", ")));
  }
}

// The outline, as a tree that unfolds to the block in the picture.

import { html, span } from "./dom.js";
import { List } from "./list.js";
import { formatCount, formatMacs, formatSeconds } from "./numbers.js";

/** @import { Model } from "./model.js" */

const ROWS_AT_FIRST = 28;

/**
 * A graph that is called from several places has a row under each. `via` tells them apart.
 * @typedef {{ part: number, via: number[], depth: number, key: string, role?: string }} Branch
 */

/**
 * @param {number} part
 * @param {number[]} via The calls that lead to the part's graph.
 */
function keyOf(part, via) {
  return `${via}/${part}`;
}

export class Tree {
  /**
   * @param {HTMLElement} element
   * @param {Model} model
   * @param {(part: number, via: number[]) => void} open
   */
  constructor(element, model, open) {
    this.model = model;
    /** @type {Set<string>} */
    this.unfolded = new Set();
    this.colour = "";
    this.unfoldTop();
    /** @type {List<Branch>} */
    this.list = new List(
      element,
      24,
      (branch) => this.render(branch),
      ({ part, via }) => open(part, via),
    );
    element.addEventListener("keydown", (event) => {
      const branch = this.list.rows[this.list.current];
      if (!branch || !["ArrowLeft", "ArrowRight"].includes(event.key)) return;
      event.preventDefault();
      this.turn(branch, event.key === "ArrowRight");
    });
  }

  /** Unfold down to the blocks of the first picture, as far as they fit on a screen. */
  unfoldTop() {
    const rows = this.tops();
    for (const branch of rows) {
      const { kind, isOpen } = this.model.parts[branch.part];
      const children = !branch.depth || (isOpen && kind === "block") ? this.children(branch) : [];
      if (!children.length || rows.length + children.length > ROWS_AT_FIRST) continue;
      this.unfolded.add(branch.key);
      rows.push(...children);
    }
  }

  /** @returns {Branch[]} */
  tops() {
    const graphs = this.model.facts.graphs.filter((graph) => graph.caller < 0);
    return graphs.map(({ part }) => ({ part, via: [], depth: 0, key: keyOf(part, []) }));
  }

  /**
   * @param {[number, number[]][]} path The parts down to the current one, each with its calls.
   * @param {string} colour
   * @param {boolean} isEntered A part that is only selected stays folded.
   */
  show(path, colour, isEntered) {
    const keys = path.map(([part, via]) => keyOf(part, via));
    const { size } = this.unfolded;
    for (const key of isEntered ? keys : keys.slice(0, -1)) this.unfolded.add(key);
    this.colour = colour;
    const current = keys[keys.length - 1];
    if (this.unfolded.size > size || !this.list.rows.length) this.refresh(current);
    else this.list.mark(this.list.rows.findIndex((row) => row.key === current));
  }

  /**
   * @param {Branch} branch
   * @param {boolean} isUnfolded
   */
  turn({ key }, isUnfolded) {
    if (isUnfolded) this.unfolded.add(key);
    else this.unfolded.delete(key);
    this.refresh(key);
  }

  /** @param {string} current */
  refresh(current) {
    const stack = this.tops().reverse();
    const rows = [];
    for (let branch = stack.pop(); branch; branch = stack.pop()) {
      rows.push(branch);
      if (this.unfolded.has(branch.key))
        for (const child of this.children(branch).reverse()) stack.push(child);
    }
    const at = rows.findIndex((row) => row.key === current);
    this.list.set(rows, at);
  }

  /**
   * @param {Branch} branch
   * @returns {Branch[]}
   */
  children({ part, via, depth }) {
    const { model } = this;
    const blocks = model.parts[part].parts.map((child) => ({ part: child, via }));
    const graphs = (model.callers.get(part) ?? []).flatMap((caller) =>
      (model.operations[caller].calls ?? []).map(([role, callee]) => ({
        part: callee,
        via: [...via, caller],
        role,
      })),
    );
    return [...blocks, ...graphs].map((child) => ({
      ...child,
      depth: depth + 1,
      key: keyOf(child.part, child.via),
    }));
  }

  /** @param {Branch} branch */
  render(branch) {
    const { model } = this;
    const { name, kind, parts } = model.parts[branch.part];
    const { operations, macs, uncounted, seconds } = model.totals(branch.part);
    const hasChildren = parts.length > 0 || model.callers.has(branch.part);
    const isUnfolded = this.unfolded.has(branch.key);
    const twist = span(hasChildren ? "twist" : "twist none");
    twist.addEventListener("click", (event) => {
      event.stopPropagation();
      this.turn(branch, !isUnfolded);
    });
    let amount = formatCount(operations);
    if (this.colour === "macs")
      amount = macs ? `${uncounted ? "≥ " : ""}${formatMacs(macs)}` : uncounted ? "?" : "";
    if (this.colour === "time") amount = seconds ? formatSeconds(seconds) : "";
    const findings = model.findings.get(`b${branch.part}`);
    const isError = findings?.some((finding) => finding.severity === "error");
    return html(
      "div",
      {
        role: "treeitem",
        title: name,
        style: `padding-left: ${4 + 12 * Math.min(branch.depth, 12)}px`,
        "aria-level": branch.depth + 1,
        "aria-expanded": hasChildren ? isUnfolded : undefined,
      },
      twist,
      span(kind === "graph" ? "cut strong" : "cut", name),
      kind === "copies" && span("count", `× ${formatCount(parts.length)}`),
      branch.role && span("faint", branch.role),
      findings && span(isError ? "sign error" : "sign warning", isError ? "✕" : "!"),
      span("amount", amount),
    );
  }
}

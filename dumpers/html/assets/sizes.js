// The sizes that the reader chooses for the model's symbols, and the figures that follow from them.

import { button, byId, fill, html, span } from "./dom.js";
import { formatMacs } from "./numbers.js";

/** @import { View } from "./address.js" */
/** @import { Formula } from "./facts.js" */
/** @import { Model } from "./model.js" */

const SIZE_ENTRY = "size.";
const IS_SIZE = /^\d{1,12}$/;

/**
 * Return what each formula comes to. One that divides by zero comes to NaN.
 * @param {Formula[]} formulas
 * @param {number[]} sizes
 */
function evaluated(formulas, sizes) {
  /** @type {number[]} */
  const amounts = [];
  for (const formula of formulas) {
    if (formula[0] === "sum") {
      const [, ...terms] = formula;
      const products = terms.map(([factor, ...atoms]) =>
        atoms.reduce((product, atom) => product * amounts[atom], factor),
      );
      amounts.push(products.reduce((sum, term) => sum + term, 0));
      continue;
    }
    const [kind, ...places] = formula;
    const parts = places.map((at) => (kind === "symbol" ? sizes : amounts)[at]);
    if (kind === "//") amounts.push(parts[1] ? Math.floor(parts[0] / parts[1]) : Number.NaN);
    else amounts.push(kind === "min" ? Math.min(...parts) : Math.max(...parts));
  }
  return amounts;
}

/**
 * Give the model's MACs, shapes and bytes the numbers that they have at those sizes.
 * @param {Model} model
 * @param {number[]} sizes
 */
export function resize(model, sizes) {
  const amounts = evaluated(model.facts.formulas, sizes).map((amount) => Math.max(0, amount || 0));
  for (const costs of [model.operations, model.facts.totals])
    for (const cost of costs) if (cost.formula) cost.macs = amounts[cost.formula[0]];
  for (const value of model.values) {
    if (!value.sizes) continue;
    value.shape = value.sizes.map((formula) => amounts[formula]);
    const elements = value.shape.reduce((product, size) => product * size, 1);
    if (value.bits) value.bytes = Math.ceil((elements * value.bits) / 8);
  }
  model.sizes = sizes;
}

/**
 * Return `batch=1, seq=128`.
 * @param {Model} model
 */
export function sizesText(model) {
  return model.facts.sizes.map(([name], at) => `${name}=${model.sizes[at]}`).join(", ");
}

/** A box for each symbol, and the MACs of the main graph. */
export class SizeBar {
  /**
   * @param {Model} model
   * @param {(changes: View) => void} change
   */
  constructor(model, change) {
    this.model = model;
    const { sizes } = model.facts;
    this.boxes = sizes.map(([name, usual]) => {
      const box = html("input", { type: "number", min: 0, placeholder: usual });
      box.addEventListener("input", () => {
        const isOwn = IS_SIZE.test(box.value) && box.valueAsNumber !== usual;
        change({ [SIZE_ENTRY + name]: isOwn ? box.value : "" });
      });
      box.addEventListener("blur", () => this.fillBoxes());
      return box;
    });
    const defaults = Object.fromEntries(sizes.map(([name]) => [SIZE_ENTRY + name, ""]));
    this.reset = button({ class: "link" }, () => change(defaults), "Defaults");
    this.note = span("faint", "the defaults");
    this.macs = html("div", { id: "macs" });
    const labels = sizes.map(([name], at) => html("label", {}, name, this.boxes[at]));
    fill(byId("sizes"), ...labels, this.note, this.reset, this.macs);
    byId("sizes").hidden = !sizes.length;
  }

  /** @param {View} view */
  show(view) {
    const { model } = this;
    const sizes = model.facts.sizes.map(([name, usual]) =>
      IS_SIZE.test(view[SIZE_ENTRY + name] ?? "") ? Number(view[SIZE_ENTRY + name]) : usual,
    );
    if (String(sizes) !== String(model.sizes)) resize(model, sizes);
    this.reset.hidden = model.facts.sizes.every(([, usual], at) => usual === sizes[at]);
    this.note.hidden = !this.reset.hidden;
    this.fillBoxes();
    const { formula, macs = 0, uncounted } = model.totals(0);
    const amount = html("b", {}, `${uncounted ? "≥ " : ""}${formatMacs(macs)} MACs`);
    fill(this.macs, ...(formula ? [amount, " = ", html("code", {}, formula[1])] : []));
  }

  fillBoxes() {
    for (const [at, box] of this.boxes.entries())
      if (box !== document.activeElement) box.value = String(this.model.sizes[at]);
  }
}

// The memory chart: the live bytes at each step, or where a plan puts each tensor.

import { button, byId, fill, html, span, svg } from "./dom.js";
import { formatBytes, formatCount } from "./numbers.js";
import { sizesText } from "./sizes.js";

/** @import { Chart } from "./facts.js" */
/** @import { Model } from "./model.js" */

/**
 * A chart at the chosen sizes. `curve` has each step at which the live bytes change, with their
 * number, and `peak` is the first step with the most.
 * @typedef {Chart & { top: number, peak: number, curve: [number, number][] }} Traced
 */

const SIDE = 1000;
const PLAN_HUES = 6;

/**
 * Return the tensors that are live at the step, largest first.
 * @param {Traced} chart
 * @param {number} step
 */
export function liveAt(chart, step) {
  const live = chart.tensors.filter(([, , first, end]) => first <= step && step < end);
  return live.sort((one, other) => other[1] - one[1]);
}

export class MemoryChart {
  /**
   * @param {Model} model
   * @param {(step: number, how?: "amend") => void} choose
   */
  constructor(model, choose) {
    this.model = model;
    this.choose = choose;
    /** @type {Traced | undefined} */
    this.chart = undefined;
    /** @type {Map<Chart, [number[], Traced]>} Each chart, at the sizes that it was last shown at. */
    this.traces = new Map();
    this.plot = byId("plot");
    this.cursor = html("div", { class: "cursor" });
    this.slider = /** @type {HTMLInputElement} */ (byId("step"));
    this.slider.addEventListener("input", () => choose(this.slider.valueAsNumber, "amend"));
  }

  /**
   * @param {Chart} chart
   * @returns {Traced}
   */
  traced(chart) {
    const { sizes, values } = this.model;
    const [tracedAt, known] = this.traces.get(chart) ?? [];
    if (known && tracedAt === sizes) return known;
    /** @type {Chart["tensors"]} */
    const tensors = chart.tensors.map(([value, size, ...rest]) => {
      const isChosen = !chart.isPlan && values[value].sizes;
      return [value, isChosen ? (values[value].bytes ?? size) : size, ...rest];
    });
    /** @type {Map<number, number>} */
    const changes = new Map();
    for (const [, size, first, end] of tensors) {
      if (end <= first) continue;
      changes.set(first, (changes.get(first) ?? 0) + size);
      changes.set(end, (changes.get(end) ?? 0) - size);
    }
    const curve = [...changes].sort(([one], [other]) => one - other);
    for (let at = 1; at < curve.length; at++) curve[at][1] += curve[at - 1][1];
    const [peak, most] = curve.reduce(
      (highest, point) => (point[1] > highest[1] ? point : highest),
      curve[0] ?? [chart.first, 0],
    );
    const isSized = !chart.isPlan && sizes.length > 0;
    const summary = chart.summary + (isSized ? `, at ${sizesText(this.model)}` : "");
    const traced = { ...chart, summary, tensors, curve, peak, top: chart.top ?? most };
    this.traces.set(chart, [sizes, traced]);
    return traced;
  }

  /**
   * @param {Traced} chart
   * @param {number | undefined} step
   */
  show(chart, step) {
    if (chart !== this.chart) this.draw(chart);
    this.cursor.hidden = step === undefined;
    if (step === undefined) return;
    this.cursor.style.left = `${100 * this.across(step + 0.5)}%`;
    this.slider.valueAsNumber = step;
  }

  /**
   * Return how far along the chart a step lies, from 0 to 1.
   * @param {number} step
   */
  across(step) {
    const { first = 0, last = 0 } = this.chart ?? {};
    return (step - first) / (last + 1 - first);
  }

  /** @param {Traced} chart */
  draw(chart) {
    this.chart = chart;
    const { first, last, peak, top } = chart;
    const drawing = svg(
      "svg",
      {
        viewBox: `0 0 ${SIDE} ${SIDE}`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": chart.summary,
      },
      ...(chart.isPlan ? this.plan(chart) : [this.curve(chart)]),
    );
    drawing.addEventListener("click", (event) => {
      const { left, width } = drawing.getBoundingClientRect();
      const offset = event.clientX - left;
      // One step may be far narrower than a pointer.
      const isNearPeak = Math.abs(offset - width * this.across(peak + 0.5)) < 5;
      this.choose(
        isNearPeak
          ? peak
          : Math.min(last, first + Math.floor((offset / width) * (last + 1 - first))),
      );
    });
    const place = this.across(peak + 0.5);
    const style = `left: ${100 * place}%`;
    const peakBytes = chart.curve.find(([step]) => step === peak)?.[1] ?? 0;
    fill(
      this.plot,
      drawing,
      ...(chart.isPlan ? this.labels(chart) : []),
      this.cursor,
      button(
        { id: "peak", style },
        () => this.choose(peak),
        `${chart.isPlan ? "Arena's peak" : "Peak"} ${formatBytes(peakBytes)}`,
      ),
      span("tick top", formatBytes(top)),
      span("tick bottom", "0"),
    );
    Object.assign(this.slider, { min: first, max: last, value: peak });
    fill(byId("chart-summary"), chart.summary);
    fill(byId("first-step"), `step ${formatCount(first)}`);
    fill(byId("last-step"), formatCount(last));
  }

  /**
   * Return the name of each tensor of a plan whose box has room for it.
   * @param {Traced} chart
   */
  labels({ tensors, top }) {
    return tensors.flatMap(([value, size, first, end, offset]) => {
      const [left, width] = [this.across(first), this.across(end) - this.across(first)];
      if (width < 0.06 || size < 0.1 * top) return [];
      const box = { left, width, bottom: offset / top, height: size / top };
      const style = Object.entries(box).map(([side, share]) => `${side}: ${100 * share}%`);
      return [
        html("span", { class: "tensor", style: style.join(";") }, this.model.describe(`v${value}`)),
      ];
    });
  }

  /** @param {number} step */
  x(step) {
    return (SIDE * this.across(step)).toFixed(2);
  }

  /** @param {number} bytes */
  y(bytes) {
    return (SIDE * (1 - bytes / (this.chart?.top || 1))).toFixed(2);
  }

  /** @param {Traced} chart */
  curve({ curve }) {
    // Of the steps in one column, only the highest is drawn.
    /** @type {Map<number, [number, number, number]>} */
    const columns = new Map();
    for (const [step, bytes] of curve) {
      const column = Math.floor(SIDE * this.across(step));
      const [start = step, most = 0] = columns.get(column) ?? [];
      columns.set(column, [start, Math.max(most, bytes), bytes]);
    }
    const corners = [...columns.values()].map(
      ([step, most, end]) => `H${this.x(step)}V${this.y(most)}V${this.y(end)}`,
    );
    return svg("path", { class: "curve", d: `M0 ${SIDE}${corners.join("")}` });
  }

  /** @param {Traced} chart */
  plan({ tensors, collisions }) {
    const boxes = tensors.map(
      ([, size, first, end, offset]) =>
        `M${this.x(first)} ${this.y(offset)}H${this.x(end)}V${this.y(offset + size)}H${this.x(first)}z`,
    );
    const layers = Array.from({ length: PLAN_HUES }, (_, hue) => {
      const d = boxes.filter((_box, at) => at % PLAN_HUES === hue).join("");
      return svg("path", { class: "tensors", style: `--tint: var(--hue-${hue})`, d });
    });
    return [
      ...layers,
      svg("path", { class: "collisions", d: collisions.map((at) => boxes[at]).join("") }),
    ];
  }
}

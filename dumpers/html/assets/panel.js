// Everything that is known of the selection, with links to its neighbours.

import { button, fill, html, span } from "./dom.js";
import { indexOf } from "./model.js";
import {
  counted,
  formatBytes,
  formatCount,
  formatExactBytes,
  formatMacs,
  formatSeconds,
  formatShare,
} from "./numbers.js";
import { sizesText } from "./sizes.js";

/** @import { Child } from "./dom.js" */
/** @import { Traced } from "./chart.js" */
/** @import { Chart, Target } from "./facts.js" */
/** @import { Model } from "./model.js" */

const AT_A_TIME = 30;

/**
 * @param {string} title
 * @param {Child[]} content
 */
function section(title, content) {
  return content.some(Boolean) && html("section", {}, html("h3", {}, title), ...content);
}

/**
 * Return a table of the rows that have a value.
 * @param {[string, Child | 0][]} rows
 */
function table(rows) {
  const cells = rows.flatMap(([key, value]) =>
    value ? [html("dt", {}, key), html("dd", {}, value)] : [],
  );
  return cells.length > 0 && html("dl", {}, ...cells);
}

/**
 * Return the first items, and a button for the next ones.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item, at: number) => Node} render
 * @returns {Node[]}
 */
function some(items, render, start = 0, count = AT_A_TIME) {
  const shown = items.slice(start, start + count).map((item, at) => render(item, start + at));
  const left = items.length - start - count;
  if (left <= 0) return shown;
  const showMore = () => more.replaceWith(...some(items, render, start + count, 10 * AT_A_TIME));
  const more = button({ class: "link" }, showMore, `${formatCount(left)} more…`);
  return [...shown, more];
}

export class Panel {
  /**
   * @param {HTMLElement} element
   * @param {Model} model
   * @param {{ reveal: (target: Target) => void, open?: (target: Target, role?: number) => void }} actions
   */
  constructor(element, model, actions) {
    this.element = element;
    this.model = model;
    this.actions = actions;
  }

  /**
   * @param {Target} target
   * @param {boolean} isOpened Whether it is the block that the picture shows.
   */
  show(target, isOpened = false) {
    const at = indexOf(target);
    if (target[0] === "o") this.set(this.operation(at));
    else if (target[0] === "v") this.set(this.value(at));
    else this.set(this.block(at, isOpened));
  }

  /** @param {Child[]} content */
  set(content) {
    fill(this.element, ...content);
    this.element.scrollTop = 0;
  }

  /** @param {Target} target */
  link(target, words = this.model.describe(target)) {
    return button(
      { class: "link", "data-target": target },
      () => this.actions.reveal(target),
      words,
    );
  }

  /**
   * @param {string} words
   * @param {Target[]} targets
   */
  links(words, targets) {
    const links = some(targets, (target) => this.link(target));
    return (
      links.length > 0 && html("div", { class: "links" }, words && span("faint", words), ...links)
    );
  }

  /** @param {number} index */
  stored(index) {
    return table(this.model.facts.tables[index]);
  }

  /**
   * Return the notes, folded away: an exporter's may fill the panel many times.
   * @param {number | undefined} index
   */
  notes(index) {
    const notes = index !== undefined && this.stored(index);
    return notes && html("details", {}, html("summary", {}, "Notes"), notes);
  }

  /** @param {Target} target */
  findings(target) {
    return some(
      this.model.findings.get(target) ?? [],
      ({ severity, rule, message, target: place }) =>
        html(
          "p",
          { class: `finding ${severity === "error" ? "error" : "warning"}` },
          html("b", {}, `${severity}: ${rule}`),
          ` ${message} `,
          place !== target && this.link(place, "Show"),
        ),
    );
  }

  /**
   * @param {{ macs?: number, formula?: [number, string], uncounted?: number, seconds?: number }} cost
   * @param {number} part
   * @returns {[string, Child | 0][]}
   */
  cost({ macs, formula, uncounted, seconds }, part) {
    const { model } = this;
    const whole = model.totals(model.facts.graphs[model.parts[part].graph].part);
    const allMacs = model.facts.hasShares ? whole.macs : 0;
    /** @type {(amount: number, total?: number) => string} */
    const share = (amount, total = 0) =>
      amount < total ? `, ${formatShare(amount, total)} of the graph` : "";
    return [
      [
        "MACs",
        macs &&
          `${uncounted ? "≥ " : ""}${formatCount(macs)} (${formatMacs(macs)})${share(macs, allMacs)}`,
      ],
      ["formula", formula?.[1]],
      ["at", formula && sizesText(model)],
      [
        "not counted",
        uncounted &&
          `MACs of ${counted(uncounted, "operation")}, whose operator or sizes are unknown`,
      ],
      [
        "time",
        seconds !== undefined && `${formatSeconds(seconds)}${share(seconds, whole.seconds)}`,
      ],
    ];
  }

  /**
   * @param {number} at
   * @param {string} place
   * @param {Child} neighbours
   */
  operand(at, place, neighbours) {
    const value = this.model.values[at];
    const head = value
      ? [
          this.link(`v${at}`, `%${value.id}`),
          html("code", {}, value.type),
          span("faint", value.role),
        ]
      : [span("faint", "left out")];
    return html(
      "div",
      { class: "operand" },
      span("place", place),
      html("div", { class: "links" }, ...head),
      value?.name && html("div", { class: "name" }, value.name),
      value &&
        table([
          ["range", value.range],
          ["error", value.error],
          ...this.model.facts.tables[value.details],
        ]),
      neighbours,
    );
  }

  /** @param {number} at */
  operation(at) {
    const { model } = this;
    const { id, type, name, part, precision, backend, ...operation } = model.operations[at];
    /** @type {(read: [number, number], place: number) => Node} */
    const input = ([value, producer], place) =>
      this.operand(value, String(place), producer >= 0 && this.links("from", [`o${producer}`]));
    /** @type {(value: number, place: number) => Node} */
    const output = (value, place) =>
      this.operand(value, String(place), value >= 0 && this.links("to", model.users(`v${value}`)));
    const { open } = this.actions;
    const calls = (operation.calls ?? []).map(([role, callee], place) => {
      const words = model.parts[callee].name;
      const link = open ? button({ class: "link" }, () => open(`o${at}`, place), words) : words;
      return table([[role, link]]);
    });
    const scope = model.scope(part);
    const frames = model.facts.tables[operation.source];
    const line = frames.find(([key]) => key === "line")?.[1];
    return [
      html("h2", {}, type, span("faint", ` @${id}`)),
      name && html("div", { class: "name" }, name),
      ...this.findings(`o${at}`),
      table([
        ["block", scope && this.link(`b${part}`, scope)],
        ["scope", operation.scope],
        ["source", line],
        ["backend", backend],
        ["precision", precision],
        ...this.cost(operation, part),
        ...model.facts.tables[operation.details],
      ]),
      section("Attributes", [this.stored(operation.attributes)]),
      section("Subgraphs", calls),
      section("Inputs", some(operation.inputs, input)),
      section("Also needs", some(operation.needs ?? [], input)),
      section("Outputs", some(operation.outputs, output)),
      section(
        "Stack",
        frames.flatMap(([key, frame]) =>
          key === "line" ? [] : html("div", {}, html("code", {}, frame)),
        ),
      ),
      this.notes(operation.notes),
    ];
  }

  /** @param {number} at */
  value(at) {
    const { model } = this;
    const {
      id,
      name,
      type,
      role,
      isOutput,
      bytes,
      details,
      links = [],
      ...value
    } = model.values[at];
    return [
      html("h2", {}, `%${id} `, html("code", {}, type)),
      name && html("div", { class: "name" }, name),
      ...this.findings(`v${at}`),
      table([
        ["role", [role, isOutput && "output"].filter(Boolean).join(", ")],
        ["shape", value.shape && `[${value.shape}] at ${sizesText(model)}`],
        ["size", bytes === undefined ? "unknown" : formatExactBytes(bytes)],
        ["range", value.range],
        ["error", value.error],
        ...links.map(
          ([field, other]) => /** @type {[string, Child]} */ ([field, this.link(`v${other}`)]),
        ),
        ...model.facts.tables[details],
      ]),
      section("Producer", [this.links("", model.producers(`v${at}`))]),
      section("Users", [this.links("", model.users(`v${at}`))]),
      this.notes(value.notes),
    ];
  }

  /**
   * @param {number} at
   * @param {boolean} isOpened
   */
  block(at, isOpened) {
    const { model } = this;
    const { name, kind, parts, graph, isOpen } = model.parts[at];
    const totals = model.totals(at);
    const { open } = this.actions;
    /** @param {[string, number][]} counts */
    const tally = (counts) =>
      counts.map(([key, count]) => `${formatCount(count)} ${key}`).join(", ");
    const scope = model.scope(at);
    const most = totals.counts.type[0]?.[1];
    const types = totals.counts.type.map(([type, count]) =>
      html(
        "div",
        { class: "tally", style: `--share: ${count / most}` },
        span("", type),
        span("faint", formatCount(count)),
      ),
    );
    const callers = kind === "graph" ? model.callersOf(at).map((caller) => `o${caller}`) : [];
    return [
      html("h2", {}, name, span("faint", kind === "copies" ? ` × ${parts.length}` : ` ${kind}`)),
      scope !== name && scope && html("div", { class: "name" }, scope),
      open && !isOpened && !isOpen && button({ class: "action" }, () => open(`b${at}`), "Open"),
      table([
        ["operations", formatCount(totals.operations)],
        ["weights", totals.weights && formatExactBytes(totals.weights)],
        ...this.cost(totals, at),
        ["backends", tally(totals.counts.backend)],
        ["precisions", tally(totals.counts.precision)],
      ]),
      section("Findings", this.findings(`b${at}`)),
      section("Copies", [
        kind === "copies" &&
          this.links(
            "",
            parts.map((copy) => `b${copy}`),
          ),
      ]),
      section("Called by", [this.links("", callers)]),
      section("Commonest operators", types),
      section("Graph", [kind === "graph" && this.stored(model.facts.graphs[graph].details)]),
      section("File", [
        at === 0 &&
          table([...(model.facts.remarks ?? []), ...model.facts.tables[model.facts.details]]),
      ]),
      kind === "graph" && this.notes(model.facts.graphs[graph].notes),
    ];
  }

  /**
   * @param {Traced} chart
   * @param {number} step
   * @param {Chart["tensors"]} live
   */
  showLive(chart, step, live) {
    const { model } = this;
    const bytes = chart.curve.findLast(([start]) => start <= step)?.[1] ?? 0;
    const operation = chart.steps.find(([start]) => start >= step)?.[1];
    /** @param {Chart["tensors"][0]} tensor */
    const row = ([at, size, first, end, offset]) => {
      const { id, type, name } = model.values[at];
      const where = `steps ${first} to ${end - 1}${chart.isPlan ? `, offset ${formatCount(offset)}` : ""}`;
      return html(
        "div",
        { class: "operand live" },
        span("place", size || model.values[at].bytes === 0 ? formatBytes(size) : "unsized"),
        html(
          "div",
          { class: "links" },
          this.link(`v${at}`, `%${id}`),
          html("code", {}, type),
          span("faint", where),
        ),
        name && html("div", { class: "name" }, name),
      );
    };
    this.set([
      html(
        "h2",
        {},
        step === chart.peak ? "Live at the peak" : "Live",
        span("faint", ` step ${formatCount(step)}`),
      ),
      table([
        ["in all", formatExactBytes(bytes)],
        ["operation", operation !== undefined && this.link(`o${operation}`)],
      ]),
      section(counted(live.length, "tensor"), some(live, row)),
    ]);
  }
}

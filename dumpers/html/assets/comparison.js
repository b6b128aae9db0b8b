// The page of a diff: the list of changes, and each one before and after with its surroundings.

import { Address, indexFrom } from "./address.js";
import { button, byId, fill, html, span } from "./dom.js";
import { List } from "./list.js";
import { highlighted } from "./listing.js";
import { formatCount } from "./numbers.js";
import { Panel } from "./panel.js";
import { Picture } from "./picture.js";
import { folded } from "./search.js";
import { showPane, startShell, zoomKeys } from "./shell.js";
import { surroundings } from "./surroundings.js";
import { Walker } from "./walker.js";

/** @import { View } from "./address.js" */
/** @import { Change, Occurrence, Target } from "./facts.js" */
/** @import { Model } from "./model.js" */

const MOST_IN_A_SMALL_CHANGE = 2;
// To see all of a change matters more than to read it at once.
const SMALLEST_CHANGE = 0.3;
const SIDES = ["before", "after"];
const SIGNS = ["−", "+"];

/**
 * Return a rewrite's heading as two lines, so that a long first half does not hide the second.
 * @param {string} heading
 */
function twoHalves(heading) {
  const [before, ...after] = heading.split(" -> ");
  return [before, `→ ${after.join(" -> ")}`].map((half) => html("div", { class: "cut" }, half));
}

/**
 * A change, with the occurrences that pass the filter.
 * @typedef {{ at: number, change: Change, kept: number[] }} Entry
 */

/**
 * Return the changes with an occurrence that has every word of the query.
 * @param {Change[]} changes
 * @param {string} query
 * @returns {Entry[]}
 */
function filtered(changes, query) {
  const words = folded(query)
    .split(/[\s*]+/)
    .filter(Boolean);
  return changes.flatMap((change, at) => {
    const kept = change.occurrences.flatMap(({ sides }, occurrence) => {
      const places = sides.map((side) => side.where).join(" ");
      const text = words.length ? folded(`${change.kind} ${change.heading} ${places}`) : "";
      return words.every((word) => text.includes(word)) ? [occurrence] : [];
    });
    return kept.length ? [{ at, change, kept }] : [];
  });
}

/** @param {Entry} entry */
function changeRow({ change: { kind, heading, occurrences }, kept }) {
  const some = kept.length < occurrences.length ? `${formatCount(kept.length)} of ` : "× ";
  const count = span("amount", some + formatCount(occurrences.length));
  return html(
    "div",
    { class: "two-lines", title: heading },
    html("div", {}, span(`kind ${kind}`, kind.replace("_", " ")), count),
    ...(kind === "rewritten" ? twoHalves(heading) : [html("div", { class: "clamped" }, heading)]),
  );
}

export class Comparison {
  /**
   * @param {Model[]} models
   * @param {Change[]} changes
   * @param {string} conclusion
   */
  constructor(models, changes, conclusion) {
    this.models = models;
    this.changes = changes;
    this.conclusion = conclusion;
    this.address = new Address((view) => this.show(view));
    this.pictures = models.map((model, side) => {
      /** @param {Target} target */
      const select = (target) => this.select(side, target);
      const picture = new Picture(byId(SIDES[side]), model, { select, open: select });
      picture.viewport.smallestWhole = SMALLEST_CHANGE;
      return picture;
    });
    this.panels = models.map(
      (model, side) =>
        new Panel(byId("panel"), model, { reveal: (target) => this.select(side, target) }),
    );
    this.walkers = models.map((model) => new Walker(model, true));
    this.list = new List(byId("changes"), 62, changeRow, ({ at, kept }) => this.goTo(at, kept[0]));
    this.filter = /** @type {HTMLInputElement} */ (byId("search"));
    this.change = this.occurrence = this.side = 0;
    this.selected = "";
    /** @type {number[]} The occurrences of the change that pass the filter. */
    this.kept = [];
  }

  start() {
    const { filter } = this;
    fill(byId("conclusion"), this.conclusion);
    filter.placeholder = filter.ariaLabel = "Filter the changes";
    filter.addEventListener("input", () => this.address.go({ find: filter.value }, "amend"));
    filter.addEventListener("keydown", (event) => {
      if (event.key === "ArrowDown") this.list.element.focus();
      else if (event.key === "Escape") this.address.go({ find: "" }, "amend");
    });
    /** @param {boolean} isUp */
    const walk = (isUp) => {
      const { scene } = this.pictures[this.side];
      const target = this.walkers[this.side].step(scene, this.selected, isUp);
      if (target) this.select(this.side, target);
    };
    startShell(
      [
        { keys: ["/"], words: "Filter the changes", action: () => filter.focus() },
        {
          keys: ["n", "N"],
          words: "The next change, or the previous",
          action: (key) => this.nextChange(key === "n" ? 1 : -1),
        },
        {
          keys: ["ArrowLeft", "ArrowRight"],
          words: "Another occurrence",
          action: (key) => this.nextOccurrence(key === "ArrowLeft" ? -1 : 1),
        },
        { keys: ["ArrowUp", "p"], words: "To a producer", action: () => walk(true) },
        { keys: ["ArrowDown", "u"], words: "To a user", action: () => walk(false) },
        { keys: ["s"], words: "To the other side", action: () => this.select(1 - this.side, "") },
        ...zoomKeys(this.pictures),
      ],
      () => this.pictures[this.side].frame.focus(),
    );
    this.address.start();
  }

  /**
   * @param {number} change
   * @param {number} occurrence
   */
  goTo(change, occurrence) {
    showPane("stage");
    this.address.go({
      change: String(change),
      occurrence: occurrence ? String(occurrence) : "",
      side: "",
      select: "",
    });
  }

  /**
   * @param {number} side
   * @param {Target} target
   */
  select(side, target) {
    this.address.go({ side: SIDES[side], select: target });
  }

  /** @param {1 | -1} direction */
  nextChange(direction) {
    const { rows, current } = this.list;
    const entry = rows.at((current + direction) % rows.length);
    if (entry) this.goTo(entry.at, entry.kept[0]);
  }

  /** @param {1 | -1} direction */
  nextOccurrence(direction) {
    const { kept } = this;
    const next = kept.at((kept.indexOf(this.occurrence) + direction) % kept.length);
    if (next !== undefined) this.goTo(this.change, next);
  }

  /** @param {View} view */
  show(view) {
    const query = view.find ?? "";
    if (this.filter.value !== query) this.filter.value = query;
    const rows = filtered(this.changes, query);
    const chosen = indexFrom(view.change, this.changes.length);
    const entry = rows.find(({ at }) => at === chosen) ?? rows.at(0);
    this.change = entry?.at ?? chosen;
    const change = this.changes[this.change];
    this.list.set(rows, entry ? rows.indexOf(entry) : -1);
    byId("no-changes").hidden = !change || rows.length > 0;
    if (!change) {
      fill(byId("change"), html("h2", {}, "No difference"));
      for (const side of [0, 1])
        this.showSide(side, { targets: [], context: [], lines: [], where: "" });
      return;
    }
    this.kept = entry?.kept ?? [...change.occurrences.keys()];
    const asked = indexFrom(view.occurrence, change.occurrences.length);
    this.occurrence = this.kept.includes(asked) ? asked : this.kept[0];
    const occurrence = change.occurrences[this.occurrence];
    const { sides } = occurrence;
    this.side = SIDES.includes(view.side)
      ? SIDES.indexOf(view.side)
      : Number(sides[1].targets.length > 0);
    this.selected = this.models[this.side].has(view.select ?? "") ? view.select : "";
    this.showHeading(change, occurrence);
    const isSmall = sides.every((side) => side.targets.length <= MOST_IN_A_SMALL_CHANGE);
    for (const side of [0, 1]) this.showSide(side, sides[side], isSmall ? 2 : 1, occurrence.isPair);
    this.panels[this.side].show(this.selected || (sides[this.side].targets.at(-1) ?? "b0"));
  }

  /**
   * @param {Change} change
   * @param {Occurrence} occurrence
   */
  showHeading({ kind, heading }, { values, remarks = [] }) {
    const { kept } = this;
    /** @type {(step: 1 | -1, words: string, sign: string) => HTMLElement} */
    const arrow = (step, words, sign) =>
      button({ "aria-label": words, title: words }, () => this.nextOccurrence(step), sign);
    const words = `${formatCount(kept.indexOf(this.occurrence) + 1)} of ${formatCount(kept.length)}`;
    fill(
      byId("change"),
      span(`kind ${kind}`, kind.replace("_", " ")),
      html("h2", {}, heading),
      kept.length > 1 &&
        span(
          "pager",
          arrow(-1, "Previous occurrence", "‹"),
          words,
          arrow(1, "Next occurrence", "›"),
        ),
      values && html("code", {}, span("before", values[0]), " → ", span("after", values[1])),
      ...remarks.map((remark) => html("p", {}, remark)),
    );
  }

  /**
   * @param {number} side
   * @param {Occurrence["sides"][0]} place
   */
  showSide(side, { targets, context, lines, where }, radius = 1, isPair = false) {
    const [model, picture] = [this.models[side], this.pictures[side]];
    fill(
      byId(`${SIDES[side]}-title`),
      html("b", {}, `${SIGNS[side]} ${model.facts.title}`),
      span("faint", where),
    );
    const rows = lines.map((line) =>
      html("div", {}, !isPair && `${SIGNS[side]} `, ...highlighted(line)),
    );
    fill(byId(`${SIDES[side]}-lines`), ...rows);
    const key = `${this.change} ${this.occurrence}`;
    if (key !== picture.key) {
      const changed = new Set(targets);
      const marking = { tint: `var(--${SIDES[side]})`, badge: isPair ? "" : SIGNS[side] };
      const paint = (/** @type {Target} */ target) => (changed.has(target) ? marking : {});
      const scene = targets.length
        ? surroundings(model, targets, radius)
        : surroundings(model, context, radius - 1);
      picture.draw(key, scene, paint);
      picture.mark("changed", targets, true);
    }
    picture.select(side === this.side ? this.selected : "", targets[0] ?? context[0]);
  }
}

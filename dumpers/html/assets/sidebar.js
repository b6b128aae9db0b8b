// The left pane: the outline, the findings of `check`, and the results of a search.

import { byId, fill, html, span } from "./dom.js";
import { List } from "./list.js";
import { counted, formatCount } from "./numbers.js";
import { Search } from "./search.js";

/** @import { Finding, Target } from "./facts.js" */
/** @import { Model } from "./model.js" */

/** @param {Finding} finding */
function findingRow({ severity, rule, message }) {
  const isError = severity === "error";
  return html(
    "div",
    { class: "two-lines", title: `${severity}: ${message}` },
    html(
      "div",
      {},
      span(isError ? "sign error" : "sign warning", isError ? "✕" : "!"),
      span("cut strong", rule),
    ),
    html("div", { class: "faint clamped" }, message),
  );
}

export class Sidebar {
  /**
   * @param {Model} model
   * @param {(target: Target) => void} reveal
   */
  constructor(model, reveal) {
    this.search = new Search(model);
    this.query = "";
    /** @type {Target[]} */
    this.results = [];
    /** @type {List<Target>} */
    this.resultList = new List(byId("results"), 42, (target) => this.search.render(target), reveal);
    this.findingList = new List(byId("findings"), 60, findingRow, (finding) =>
      reveal(finding.target),
    );
    const { findings } = model.facts;
    this.findingList.set(findings);
    for (const count of document.querySelectorAll(".finding-count"))
      fill(count, formatCount(findings.length));
    byId("no-findings").hidden = findings.length > 0;
  }

  /**
   * @param {string} tab
   * @param {string} query
   * @param {number} graph
   * @param {Target} selected
   */
  show(tab, query, graph, selected) {
    byId("side").dataset.tab = tab;
    for (const choice of byId("tabs").querySelectorAll("button"))
      choice.ariaPressed = String(choice.value === tab);
    if (query !== this.query) {
      [this.query, this.results] = [query, this.search.find(query, graph)];
      this.resultList.element.scrollTop = 0;
      this.resultList.set(this.results);
    }
    const current = selected ? this.results.indexOf(selected) : -1;
    this.resultList.mark(current);
    const all = counted(this.results.length, "match", "matches");
    fill(
      byId("match-count"),
      query && (current < 0 ? all : `${formatCount(current + 1)} of ${all}`),
    );
    byId("no-results").hidden = this.results.length > 0;
    const { rows, current: marked } = this.findingList;
    const at =
      rows[marked]?.target === selected ? marked : rows.findIndex((row) => row.target === selected);
    this.findingList.mark(at);
  }

  /**
   * Return the match after or before the selection.
   * @param {Target} selected
   * @param {1 | -1} direction
   */
  next(selected, direction) {
    const current = this.results.indexOf(selected);
    return this.results.at(
      (current < 0 && direction < 0 ? -1 : current + direction) % this.results.length,
    );
  }
}

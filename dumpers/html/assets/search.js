// Finds blocks, operations and values, in all graphs and inside closed blocks.

import { html, span } from "./dom.js";
import { indexOf } from "./model.js";

/** @import { Target } from "./facts.js" */
/** @import { Model } from "./model.js" */

/**
 * Return text as it is searched: in lower case, and with `.` and `/` alike.
 * @param {string} text
 */
export function folded(text) {
  return text.toLowerCase().replaceAll("/", ".");
}

export class Search {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    /** @type {{ blocks: string[], scopes: string[], types: string[], names: string[], traits: string[], sources: string[], values: string[] } | undefined} */
    this.texts = undefined;
  }

  /** Return the texts to search, which are prepared once. */
  prepared() {
    const { model } = this;
    if (this.texts) return this.texts;
    const isSource = new Set(model.operations.map((operation) => operation.source));
    this.texts = {
      blocks: model.parts.map((part) => (part.kind === "range" ? "" : folded(part.name))),
      scopes: model.parts.map((_, at) => folded(model.scope(at))),
      types: model.operations.map((operation) => folded(operation.type)),
      names: model.operations.map((operation) => folded(operation.name ?? "")),
      traits: model.operations.map(({ backend = "", phases = "", scope = "" }) =>
        backend || phases || scope ? folded(`${backend} ${phases} ${scope}`) : "",
      ),
      sources: model.facts.tables.map((rows, at) =>
        isSource.has(at) ? folded(rows.map(([, frame]) => frame).join(" ")) : "",
      ),
      values: model.values.map((value) => folded(value.name ?? "")),
    };
    return this.texts;
  }

  /**
   * Return what has every word of the query in its type, name, scope, backend, phase or
   * source lines, the best first.
   * @param {string} query
   * @param {number} graph An id is looked up in this graph first.
   * @returns {Target[]}
   */
  find(query, graph) {
    const numbered = /^([%@])(-?\d+)$/.exec(query.trim());
    if (numbered) return this.findId(numbered[1], numbered[2], graph);
    const words = folded(query)
      .split(/[\s*]+/)
      .filter(Boolean);
    if (!words.length) return [];
    const { model } = this;
    const { blocks, scopes, types, names, traits, sources, values } = this.prepared();
    const last = words[words.length - 1].split(".").findLast(Boolean) ?? ".";
    /** @type {Target[][]} */
    const [ofThatType, foundBlocks, operations, foundValues] = [[], [], [], []];
    blocks.forEach((name, at) => {
      // A block is found by its own name, or all the blocks inside a match would be too.
      if (
        name.includes(last) &&
        words.every((word) => name.includes(word) || scopes[at].includes(word))
      ) {
        foundBlocks.push(`b${at}`);
      }
    });
    const isFound = new Uint8Array(values.length);
    model.operations.forEach(({ part, outputs, source }, at) => {
      for (const word of words) {
        const isNamed =
          types[at].includes(word) || scopes[part].includes(word) || names[at].includes(word);
        // A bare word, such as `linear`, would be in the name of some file in most stacks.
        const isPlace = /[.:]/.test(word) && sources[source].includes(word);
        if (!(isNamed || isPlace || traits[at].includes(word))) return;
      }
      (words.includes(types[at]) ? ofThatType : operations).push(`o${at}`);
      for (const value of outputs) isFound[value] = 1;
    });
    values.forEach((name, at) => {
      if (!isFound[at] && words.every((word) => name.includes(word))) foundValues.push(`v${at}`);
    });
    return ofThatType.concat(foundBlocks, operations, foundValues);
  }

  /**
   * @param {string} sign
   * @param {string} id
   * @param {number} graph
   */
  findId(sign, id, graph) {
    const { model } = this;
    const [letter, records] = sign === "%" ? ["v", model.values] : ["o", model.operations];
    /** @type {Target[]} */
    const matches = [];
    for (let at = 0; at < records.length; at++)
      if (String(records[at].id) === id) matches.push(`${letter}${at}`);
    /** @param {Target} target */
    const isElsewhere = (target) => Number(model.parts[model.partOf(target)].graph !== graph);
    return matches.sort((one, other) => isElsewhere(one) - isElsewhere(other));
  }

  /**
   * Return how many of the results lie in each of the targets.
   * @param {Target[]} results
   * @param {Target[]} targets
   */
  count(results, targets) {
    const { model } = this;
    const inParts = new Uint32Array(model.parts.length);
    const [operations, values] = [model.operations, model.values].map(
      ({ length }) => new Uint8Array(length),
    );
    const ports = new Set(targets.filter((target) => target[0] === "v").map(indexOf));
    for (const result of results) {
      const at = indexOf(result);
      const isPlain = result[0] === "o" && model.isDrawn(at);
      inParts[isPlain ? model.operations[at].part : model.partOf(result)]++;
      if (result[0] === "o") operations[at] = 1;
      else if (result[0] === "v" && ports.has(at)) values[at] = 1;
      else if (result[0] === "v") operations[model.anchor(result)] = 1;
    }
    for (let at = inParts.length - 1; at > 0; at--) {
      const { parent } = model.parts[at];
      if (parent >= 0) inParts[parent] += inParts[at];
    }
    /** @type {Record<string, ArrayLike<number>>} */
    const counts = { b: inParts, o: operations, v: values };
    return new Map(targets.map((target) => [target, counts[target[0]][indexOf(target)]]));
  }

  /** @param {Target} target */
  render(target) {
    const { model } = this;
    const at = indexOf(target);
    const part = model.partOf(target);
    const { graph, kind } = model.parts[part];
    const where = [graph > 0 && model.facts.graphs[graph].name, model.scope(part)]
      .filter(Boolean)
      .join("/");
    const name = target[0] === "o" && model.operations[at].name;
    const aside = target[0] === "v" ? model.values[at].label : target[0] === "b" && kind;
    return html(
      "div",
      { class: "two-lines", title: name || where },
      html("div", {}, span("cut strong", model.describe(target)), span("amount", aside)),
      html("div", { class: "faint cut start" }, html("bdi", {}, where || name)),
    );
  }
}

// Finds the way around one model's facts: from a thing to its block, its producers and its users.

import { addTo } from "./dom.js";
import { resize } from "./sizes.js";

/** @import { Finding, ModelFacts, Target } from "./facts.js" */

/** @param {Target} target */
export function indexOf(target) {
  return Number(target.slice(1));
}

export class Model {
  /** @param {ModelFacts} facts */
  constructor(facts) {
    this.facts = facts;
    this.operations = facts.operations;
    this.values = facts.values;
    this.parts = facts.parts;
    /** @type {number[]} Those of the symbols, which the figures are for. */
    this.sizes = [];
    resize(
      this,
      facts.sizes.map(([, size]) => size),
    );
    /** @type {Map<number, number[]>} The operations that read each value. */
    this.readers = new Map();
    /** @type {Map<number, number[]>} */
    this.writers = new Map();
    /** @type {Map<number, number[]>} The operations that read each operation's results. */
    this.consumers = new Map();
    /** @type {Map<number, number[]>} The operations of each part that have subgraphs. */
    this.callers = new Map();
    /** @type {Map<number, number[]>} All the operations of each part. */
    this.members = new Map();
    this.operations.forEach((operation, at) => {
      addTo(this.members, operation.part, at);
      for (const [value, producer] of this.reads(at)) {
        addTo(this.readers, value, at);
        if (producer >= 0) addTo(this.consumers, producer, at);
      }
      for (const value of operation.outputs) addTo(this.writers, value, at);
      if (operation.calls) addTo(this.callers, operation.part, at);
    });
    /** @type {Map<Target, Finding[]>} */
    this.findings = new Map();
    for (const finding of facts.findings) {
      for (const target of this.enclosing(finding.target)) addTo(this.findings, target, finding);
    }
  }

  /**
   * Return whether the text, which may come from the address, names something in the model.
   * @param {string} target
   */
  has(target) {
    const records = { o: this.operations, v: this.values, b: this.parts }[target[0]];
    return /^[ovb](0|[1-9]\d*)$/.test(target) && indexOf(target) < (records?.length ?? 0);
  }

  /** @param {number} at */
  reads(at) {
    const { inputs, needs } = this.operations[at];
    return needs ? inputs.concat(needs) : inputs;
  }

  /** @param {number} part */
  totals(part) {
    return this.facts.totals[this.parts[part].totals];
  }

  /** @param {number} at */
  isDrawn(at) {
    return this.operations[at].face !== undefined;
  }

  /**
   * Return the drawn operation that stands for an operation or a value, or -1.
   * @param {Target} target
   * @returns {number}
   */
  anchor(target) {
    const at = indexOf(target);
    if (target[0] === "o") return this.isDrawn(at) ? at : (this.consumers.get(at)?.[0] ?? -1);
    const writer = this.writers.get(at)?.find((operation) => this.isDrawn(operation));
    return writer ?? this.readers.get(at)?.find((operation) => this.isDrawn(operation)) ?? -1;
  }

  /**
   * Return the innermost part that holds the target, which for a block is the block itself.
   * @param {Target} target
   */
  partOf(target) {
    if (target[0] === "b") return indexOf(target);
    const anchor = this.anchor(target);
    if (anchor >= 0) return this.operations[anchor].part;
    if (target[0] === "o") return this.operations[indexOf(target)].part;
    return this.facts.graphs.findLast((graph) => graph.firstValue <= indexOf(target))?.part ?? 0;
  }

  /**
   * Return the parts from that one up to its graph.
   * @param {number} part
   */
  ancestry(part) {
    const parts = [];
    for (let at = part; at >= 0; at = this.parts[at].parent) parts.push(at);
    return parts;
  }

  /**
   * Return the target, and then all that may stand for it in a picture, innermost first.
   * @param {Target} target
   */
  enclosing(target) {
    const anchor = target[0] === "b" ? -1 : this.anchor(target);
    const parts = this.ancestry(this.partOf(target)).map((part) => `b${part}`);
    return [...new Set([target, ...(anchor < 0 ? [] : [`o${anchor}`]), ...parts])];
  }

  /**
   * Return the nearest part with a picture, from that one upwards.
   * @param {number} part
   */
  pictured(part) {
    let at = part;
    while (at >= 0 && !this.parts[at].scene) at = this.parts[at].parent;
    return Math.max(0, at);
  }

  /**
   * Return the part whose picture shows the target as a node or an edge.
   * @param {Target} target
   */
  home(target) {
    const part = this.partOf(target);
    const { parent } = this.parts[part];
    return this.pictured(target[0] === "b" && parent >= 0 ? parent : part);
  }

  /**
   * Return the path of a part within its graph: `encoder/layer.0/attention`.
   * @param {number} part
   */
  scope(part) {
    const named = this.ancestry(part).filter((at) => this.parts[at].kind === "block");
    return named
      .map((at) => this.parts[at].name)
      .reverse()
      .join("/");
  }

  /**
   * Return the operations inside a part, in order.
   * @param {number} part
   */
  operationsIn(part) {
    // Parts are numbered parents first, so those inside one have the numbers that follow it.
    let last = part;
    while (this.parts[last].parts.length) last = this.parts[last].parts.at(-1) ?? last;
    const inside = [];
    for (let at = part; at <= last; at++) inside.push(this.members.get(at) ?? []);
    return [...Uint32Array.from(inside.flat()).sort()];
  }

  /**
   * Return the operations that call the graph with that part.
   * @param {number} part
   */
  callersOf(part) {
    const all = [...this.callers.values()].flat();
    return all.filter((at) => this.operations[at].calls?.some(([, callee]) => callee === part));
  }

  /**
   * Return what feeds an operation or a value: operations, and the inputs of the graph.
   * @param {Target} target
   * @returns {Target[]}
   */
  producers(target) {
    const at = indexOf(target);
    if (target[0] === "v") return (this.writers.get(at) ?? []).map((writer) => `o${writer}`);
    const reads = this.reads(at).filter(([value]) => value >= 0 && !this.values[value].isConstant);
    return [...new Set(reads.map(([value, from]) => (from < 0 ? `v${value}` : `o${from}`)))];
  }

  /**
   * @param {Target} target
   * @returns {Target[]}
   */
  users(target) {
    const users = (target[0] === "v" ? this.readers : this.consumers).get(indexOf(target));
    return [...new Set(users)].map((user) => `o${user}`);
  }

  /**
   * Return the outputs of the graph among an operation's results.
   * @param {Target} target
   * @returns {Target[]}
   */
  outputsOf(target) {
    const results = target[0] === "o" ? this.operations[indexOf(target)].outputs : [];
    return results.filter((value) => this.values[value]?.isOutput).map((value) => `v${value}`);
  }

  /**
   * Return a few words for the target: `MatMul @7`, `%3 logits` or `attention`.
   * @param {Target} target
   */
  describe(target) {
    const at = indexOf(target);
    if (target[0] === "b") return this.parts[at].name;
    if (target[0] === "o") return `${this.operations[at].type} @${this.operations[at].id}`;
    return `%${this.values[at].id} ${this.values[at].name ?? ""}`.trim();
  }
}

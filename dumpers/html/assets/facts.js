// The facts that Python writes into the page, and how they are unpacked.
// Operations, values and parts are numbered through all the graphs of a model.

/** @typedef {string} Target An operation (`o7`), a value (`v7`) or a block (`b7`). */
/** @typedef {[string, string][]} Rows */
/** @typedef {"kind" | "backend" | "precision" | "phase"} Category */

/**
 * What a node says, and the room that takes.
 * @typedef {object} Face
 * @property {string} title
 * @property {string} note
 * @property {Rows} rows
 * @property {number} width
 * @property {number} height
 */

/**
 * @typedef {object} Operation
 * @property {number | string} id
 * @property {string} type
 * @property {string} [name]
 * @property {number} part The innermost part that holds it.
 * @property {[number, number][]} inputs Each value and its producer, or -1 for none.
 * @property {[number, number][]} [needs] Its dependencies, in the same form.
 * @property {number[]} outputs
 * @property {number} [face] Absent where it only gives a constant, and is drawn in its users.
 * @property {string} [line]
 * @property {number} attributes An index into `tables`, as are the next three.
 * @property {number} details
 * @property {number} source The user's line first, and then the stack.
 * @property {number} [notes]
 * @property {string} [scope] The source's own, where that is not the path of its block.
 * @property {[string, number][]} [calls] The role and the part of each subgraph.
 * @property {string} [kind]
 * @property {string} [backend]
 * @property {string} [precision]
 * @property {string} [phase]
 * @property {string} [phases] All that it runs in.
 * @property {number} [macs] At the chosen sizes.
 * @property {[number, string]} [formula] That of the MACs: an index into `formulas`, and its text.
 * @property {number} [uncounted]
 * @property {number} [seconds]
 */

/**
 * @typedef {object} Value
 * @property {number | string} id
 * @property {string} [name]
 * @property {string} type
 * @property {string} label The type, short enough for an edge.
 * @property {string} [role]
 * @property {boolean} [isConstant]
 * @property {boolean} [isOutput]
 * @property {number} [bytes] At the chosen sizes.
 * @property {number[]} [sizes] Where its shape has symbols, the formula of each axis.
 * @property {number[]} [shape] What those come to.
 * @property {number} [bits] Of one element.
 * @property {string} [range] Of a weight, or in a run.
 * @property {number} [peak] The largest magnitude in that range.
 * @property {boolean} [isNotFinite]
 * @property {string} [error] In a diff of two runs, how far it is from its partner.
 * @property {number} details An index into `tables`, as is the next.
 * @property {number} [notes]
 * @property {[string, number][]} [links] Other values, such as the one that it is a view of.
 */

/**
 * @typedef {object} Totals
 * @property {number} operations
 * @property {number} [weights]
 * @property {number} [macs]
 * @property {[number, string]} [formula]
 * @property {number} [uncounted]
 * @property {number} [seconds]
 * @property {Record<Category | "type", [string, number][]>} counts Operations, most first.
 */

/**
 * @typedef {object} Part
 * @property {string} name
 * @property {"graph" | "block" | "copies" | "range"} kind
 * @property {number} graph
 * @property {number} parent -1 for a graph.
 * @property {number[]} parts
 * @property {boolean} [isOpen] Whether it is drawn among its parent's nodes.
 * @property {number} totals An index into `totals`.
 * @property {Scene} [scene]
 */

/**
 * @typedef {object} SceneNode
 * @property {Target} target
 * @property {number | Face} face
 * @property {number[]} [values] For a port: the values that enter or leave there.
 * @property {boolean} [isExit]
 */

/**
 * @typedef {object} Scene
 * @property {SceneNode[]} nodes
 * @property {[number, number, number[], string][]} edges Two nodes, the values, and a label.
 * @property {number} [layout]
 */

/**
 * @typedef {object} Layout
 * @property {number} width
 * @property {number} height
 * @property {[number, number, number, number][]} boxes Left, top, width and height.
 * @property {string[]} paths
 * @property {boolean[]} [faint] For each edge, whether it stays in the background until selected.
 * @property {([number, number] | null)[]} labels The left end of each edge's label.
 */

/**
 * @typedef {object} Graph
 * @property {string} name
 * @property {number} part
 * @property {number} firstOperation
 * @property {number} firstValue
 * @property {number} caller The first operation that calls it, or -1.
 * @property {number} details An index into `tables`, as is the next.
 * @property {number} notes
 */

/**
 * @typedef {object} Finding
 * @property {string} rule
 * @property {string} severity
 * @property {string} message
 * @property {Target} target
 */

/**
 * The live bytes of a graph, or the plan of an arena.
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} summary
 * @property {number} graph
 * @property {boolean} isPlan
 * @property {number} first
 * @property {number} last
 * @property {number} [top] The highest offset of a plan.
 * @property {[number, number, number, number, number][]} tensors Value, bytes, first, end, offset.
 * @property {number[]} collisions Indices into `tensors`.
 * @property {[number, number][]} steps Each step and its operation.
 */

/**
 * A sum of terms, each a factor and the formulas that it multiplies; a symbol, by its place in
 * `sizes`; or a function of earlier formulas.
 * @typedef {["sum", ...number[][]] | ["symbol" | "//" | "min" | "max", ...number[]]} Formula
 */

/**
 * @typedef {object} ModelFacts
 * @property {[string, number][]} sizes Each symbol, and its default size.
 * @property {Formula[]} formulas
 * @property {boolean} hasShares Whether enough MACs are known for their shares to mean much.
 * @property {Rows} [remarks] What the page leaves out.
 * @property {string} title
 * @property {string} origin
 * @property {number} details An index into `tables`.
 * @property {Graph[]} graphs
 * @property {Operation[]} operations
 * @property {Value[]} values
 * @property {Part[]} parts
 * @property {Totals[]} totals
 * @property {Face[]} faces
 * @property {Rows[]} tables
 * @property {(Layout | null)[]} layouts
 * @property {string} [notice] Why some layouts are missing.
 * @property {Finding[]} findings
 * @property {Chart[]} charts
 */

/**
 * One side of a change.
 * @typedef {object} Side
 * @property {Target[]} targets
 * @property {Target[]} context Where it would be, on the side that lacks it.
 * @property {string[]} lines
 * @property {string} where
 */

/**
 * @typedef {object} Occurrence
 * @property {[Side, Side]} sides
 * @property {[string, string]} [values]
 * @property {string[]} [remarks]
 * @property {boolean} [isPair] Whether it is a tensor of two runs, and nothing removed or added.
 */

/** @typedef {{ kind: string, heading: string, occurrences: Occurrence[] }} Change */
/** @typedef {{ models: ModelFacts[], changes?: Change[], conclusion?: string }} Facts */

/**
 * Return the facts from their packed form: JSON, compressed, in base64.
 * @param {string} packed
 * @returns {Promise<Facts>}
 */
export function unpack(packed) {
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  const inflater = new DecompressionStream("deflate");
  const writer = inflater.writable.getWriter();
  writer.write(bytes);
  writer.close();
  return new Response(inflater.readable).json();
}

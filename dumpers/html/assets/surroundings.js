// The picture of a few operations and what lies around them, whatever blocks they are in.

import { indexOf } from "./model.js";

/** @import { Face, Scene, SceneNode, Target } from "./facts.js" */
/** @import { Model } from "./model.js" */

const MOST_CENTRES = 120;
const MOST_NEIGHBOURS = 8;
const MOST_AROUND = 40;

/**
 * Return whether the target is a constant, or an operation that only gives one.
 * @param {Model} model
 * @param {Target} target
 */
function isStored(model, target) {
  const at = indexOf(target);
  return target[0] === "v" ? Boolean(model.values[at].isConstant) : !model.isDrawn(at);
}

/**
 * Return the targets within `radius` steps above and below the centres.
 * @param {Model} model
 * @param {Target[]} centres
 * @param {number} radius
 */
function gather(model, centres, radius) {
  const reached = new Set(centres);
  let [above, below] = [centres.filter((centre) => !isStored(model, centre)), centres];
  /** @param {Target[]} neighbours */
  const admit = (neighbours) =>
    neighbours
      .slice(0, MOST_NEIGHBOURS)
      .filter(
        (other) =>
          reached.size < centres.length + MOST_AROUND && !reached.has(other) && reached.add(other),
      );
  for (let step = 0; step < radius; step++) {
    above = above.flatMap((target) => admit(model.producers(target)));
    below = below.flatMap((target) => admit(model.users(target)));
  }
  return reached;
}

/**
 * @param {string} title
 * @param {string} note
 * @returns {Face}
 */
function portFace(title, note) {
  const width = Math.min(260, 36 + 7 * (title.length + note.length));
  return { title, note, rows: [], width, height: 24 };
}

/**
 * @param {Model} model
 * @param {Target[]} targets Operations and values.
 * @param {number} radius
 * @returns {Scene}
 */
export function surroundings(model, targets, radius) {
  const centres = targets.slice(0, MOST_CENTRES).map((target) => {
    const isInput = target[0] === "v" && !model.producers(target).length;
    const anchor = model.anchor(target);
    // A constant is drawn inside its users, unless it is itself what is asked about.
    const isOwnNode = anchor < 0 || isInput || isStored(model, target);
    return isOwnNode ? target : `o${anchor}`;
  });
  const shown = [...gather(model, centres, radius)].sort(
    (one, other) => indexOf(one) - indexOf(other),
  );
  const places = new Map(shown.map((target, at) => [target, at]));
  /** @type {Scene} */
  const scene = { nodes: shown.map((target) => nodeOf(model, target)), edges: [] };
  const labelled = new Set();
  /** @type {(source: number, target: number, value: number) => void} */
  const connect = (source, target, value) => {
    const { label: type, error } = model.values[value];
    const label = labelled.has(value) ? "" : (error?.split(",")[0] ?? type);
    labelled.add(value);
    scene.edges.push([source, target, [value], label]);
  };
  shown.forEach((target, at) => {
    if (target[0] !== "o") return;
    for (const [value, producer] of new Map(model.reads(indexOf(target)))) {
      const source = places.get(`v${value}`) ?? places.get(`o${producer}`);
      if (source !== undefined && source !== at) connect(source, at, value);
    }
  });
  shown.forEach((target, at) => {
    if (target[0] !== "o") return;
    const isCentre = centres.includes(target);
    const outputs = model.operations[indexOf(target)].outputs.filter((value) => value >= 0);
    for (const value of outputs.slice(0, MOST_NEIGHBOURS)) {
      const { isOutput, name, id } = model.values[value];
      const others = model.users(`v${value}`).filter((user) => !places.has(user)).length;
      if (!isOutput && !(others && isCentre)) continue;
      const note = isOutput ? "output" : `to ${others} more`;
      const face = portFace((isOutput && name) || `%${id}`, note);
      connect(
        at,
        scene.nodes.push({ target: `v${value}`, face, values: [value], isExit: true }) - 1,
        value,
      );
    }
  });
  return scene;
}

/**
 * @param {Model} model
 * @param {Target} target
 * @returns {SceneNode}
 */
function nodeOf(model, target) {
  const at = indexOf(target);
  if (target[0] === "o") {
    return { target, face: model.operations[at].face ?? portFace(model.operations[at].type, "") };
  }
  const { name, id, role } = model.values[at];
  return { target, face: portFace(name ?? `%${id}`, role ?? ""), values: [at] };
}

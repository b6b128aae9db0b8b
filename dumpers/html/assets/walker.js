// Where the arrow keys lead from the selection.

/** @import { Scene, Target } from "./facts.js" */
/** @import { Model } from "./model.js" */

export class Walker {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    /** @type {Target[]} All that the last step could have led to. */
    this.choices = [];
    this.previous = "";
  }

  /**
   * Return a producer or a user. From a block, that is its neighbour in the picture.
   * @param {Scene} scene
   * @param {Target} from Empty to begin at the top or the bottom of the picture.
   * @param {boolean} isUp
   * @returns {Target | undefined}
   */
  step(scene, from, isUp) {
    const { model } = this;
    const targets = scene.nodes.map((node) => node.target);
    if (!from) return targets.filter((target) => target[0] !== "v").at(isUp ? -1 : 0) ?? targets[0];
    let choices = scene.edges.flatMap(([source, sink]) => {
      const [near, far] = isUp ? [sink, source] : [source, sink];
      return targets[near] === from ? [targets[far]] : [];
    });
    if (from[0] !== "b") choices = isUp ? model.producers(from) : model.users(from);
    if (!choices.length) return undefined;
    // Going down and then up again returns to the same place.
    const chosen = choices.includes(this.previous) ? this.previous : choices[0];
    [this.choices, this.previous] = [choices, from];
    return chosen;
  }

  /**
   * Return another of the last step's choices, or else the next node of the picture.
   * @param {Scene} scene
   * @param {Target} from
   * @param {1 | -1} direction
   * @returns {Target | undefined}
   */
  sideways(scene, from, direction) {
    const hasChoice = this.choices.length > 1 && this.choices.includes(from);
    const row = hasChoice ? this.choices : [...new Set(scene.nodes.map((node) => node.target))];
    return row.at((row.indexOf(from) + direction) % row.length);
  }
}

// Where the arrow keys lead from the selection.

/** @import { Scene, Target } from "./facts.js" */
/** @import { Model } from "./model.js" */

export class Walker {
  /**
   * @param {Model} model
   * @param {boolean} staysInPicture Whether an operation's neighbours are only those drawn.
   */
  constructor(model, staysInPicture = false) {
    this.model = model;
    this.staysInPicture = staysInPicture;
    /** @type {Target[]} All that the last step could have led to. */
    this.choices = [];
    /** @type {{ from: Target, isUp: boolean }[]} The steps that led to the selection. */
    this.trail = [];
  }

  /**
   * Return a producer, a user or an output. From a block, that is its neighbour in the picture.
   * @param {Scene} scene
   * @param {Target} from Empty to begin at the top or the bottom of the picture.
   * @param {boolean} isUp
   * @returns {Target | undefined}
   */
  step(scene, from, isUp) {
    const { model, trail } = this;
    const targets = scene.nodes.map((node) => node.target);
    if (!from) return targets.filter((target) => target[0] !== "v").at(isUp ? -1 : 0) ?? targets[0];
    let choices = scene.edges.flatMap(([source, sink]) => {
      const [near, far] = isUp ? [sink, source] : [source, sink];
      return targets[near] === from ? [targets[far]] : [];
    });
    if (from[0] !== "b" && !this.staysInPicture)
      choices = isUp ? model.producers(from) : [...model.users(from), ...model.outputsOf(from)];
    if (!this.choices.includes(from)) trail.length = 0;
    // Going the other way retraces every step, also out of a block and into it again.
    const last = trail.at(-1);
    if (last && last.isUp !== isUp) {
      trail.pop();
      this.choices = choices.includes(last.from) ? choices : [last.from];
      return last.from;
    }
    if (!choices.length) return undefined;
    trail.push({ from, isUp });
    this.choices = choices;
    return choices[0];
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

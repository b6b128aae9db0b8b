// Unpacks the facts, and starts the page that they are for.

import { Comparison } from "./comparison.js";
import { byId, fill } from "./dom.js";
import { Explorer } from "./explorer.js";
import { unpack } from "./facts.js";
import { Model } from "./model.js";

async function start() {
  const {
    models: modelFacts,
    changes,
    conclusion = "",
  } = await unpack(byId("facts").textContent ?? "");
  byId("facts").remove();
  const models = modelFacts.map((facts) => new Model(facts));
  const kind = changes ? "comparison" : "explorer";
  for (const element of document.querySelectorAll(`[data-only]:not([data-only=${kind}])`))
    element.remove();
  document.body.dataset.kind = kind;
  fill(byId("title"), document.title);
  fill(byId("origin"), !changes && models[0].facts.origin);
  (changes ? new Comparison(models, changes, conclusion) : new Explorer(models[0])).start();
}

start().catch((error) => {
  delete document.body.dataset.kind;
  fill(
    byId("waiting"),
    `This page could not be shown. It needs a browser from 2024 or later. (${error})`,
  );
  throw error;
});

// The tier, the seed and the link to them.

import { DEFAULT_TIER, chosen } from "./address.js";
import { byId, write } from "./dom.js";

const tiers = document.querySelectorAll("[data-task]");

/** `choose` gets a task and a seed. */
export function listenToChooser(choose) {
  const seed = byId("seed");
  const task = () =>
    document.querySelector("[data-task][aria-pressed=true]")?.dataset.task ?? DEFAULT_TIER;
  const play = (choice) => {
    choose(choice);
    byId("board").focus();
  };
  for (const button of tiers) {
    button.addEventListener("click", () => {
      play({ task: button.dataset.task, seed: seed.validity.valid ? seed.value : "" });
    });
  }
  byId("chooser").addEventListener("submit", (event) => {
    event.preventDefault();
    play({ task: task(), seed: seed.value });
  });
  // Once it is left, the box shows the seed in play: what was typed is applied, or else dropped.
  seed.addEventListener("blur", () => {
    if (!document.hasFocus() || seed.value === chosen().seed) return;
    if (seed.validity.valid) choose({ task: task(), seed: seed.value });
    seed.value = chosen().seed;
  });
  for (const button of document.querySelectorAll(".shuffle")) {
    button.addEventListener("click", () => {
      play({ task: task(), seed: String(Math.floor(Math.random() * 100_000)) });
    });
  }
  byId("share").addEventListener("click", share);
}

export function showChoice({ task, seed }) {
  for (const button of tiers) button.setAttribute("aria-pressed", button.dataset.task === task);
  byId("seed").value = seed;
  write("share-words", "Copy link");
}

async function share() {
  try {
    await navigator.clipboard.writeText(location.href);
    write("share-words", "Copied");
  } catch {
    // Browsers lend the clipboard only to localhost and HTTPS.
    prompt("Copy this link:", location.href);
  }
}

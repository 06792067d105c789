// The tier, the seed and the link to them.

import { chosen } from "./address.js";
import { byId, write } from "./dom.js";

const tiers = document.querySelectorAll("[data-task]");

/** `choose` gets a task and a seed. */
export function listenToChooser(choose) {
  const seed = byId("seed");
  const task = () =>
    document.querySelector("[data-task][aria-pressed=true]")?.dataset.task ?? "easy";
  for (const button of tiers) {
    button.addEventListener("click", () => {
      choose({ task: button.dataset.task, seed: seed.validity.valid ? seed.value : "" });
    });
  }
  byId("chooser").addEventListener("submit", (event) => {
    event.preventDefault();
    choose({ task: task(), seed: seed.value });
  });
  // A phone's number pad has no Enter key.
  seed.addEventListener("change", () => {
    if (document.body.matches(".touch") && seed.value !== chosen().seed) seed.form.requestSubmit();
  });
  for (const button of document.querySelectorAll(".shuffle")) {
    button.addEventListener("click", () => {
      choose({ task: task(), seed: String(Math.floor(Math.random() * 100_000)) });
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

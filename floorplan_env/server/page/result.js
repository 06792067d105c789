// The end of a game: its score beside the rivals', and its file.

import { queryOf } from "./address.js";
import { byId, counted, fill, html, write } from "./dom.js";

let shown = null; // the file on offer

/** `observation` is an episode's last. */
export async function showResult(observation, choice, hints) {
  const { game, score: parts } = observation.metadata;
  const file = (shown = { ...game, player: "human", hints });
  const scores = { own: parts.score };
  const fault = `Illegal: ${counted(parts.violations, "overlap")}`;
  write("result-title", parts.violations ? fault : "A legal floorplan");
  write("result-hints", hints ? counted(hints, "hint") : "no hints");
  write("result-words", "");
  showRows(scores, "…");
  byId("result").hidden = false;
  const rivals = await rivalsOf(choice);
  if (shown !== file) return;
  showRows(
    { ...scores, greedy: rivals?.greedy, best: rivals?.best_known },
    rivals ? "none" : "unknown",
  );
  write(
    "result-words",
    rivals ? compared(parts, rivals) : "The server did not send the other scores.",
  );
}

export function hideResult() {
  shown = null;
  byId("result").hidden = true;
}

export function download() {
  const text = `${JSON.stringify(shown, null, 1)}\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  html("a", { href, download: `${shown.design.replaceAll(":", "-")}-game.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function rivalsOf(choice) {
  try {
    const response = await fetch(`rivals${queryOf(choice)}`);
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

function showRows(scores, missing) {
  for (const name of ["own", "greedy", "best"]) {
    write(`${name}-score`, scores[name]?.toFixed(4) ?? missing);
    fill(`${name}-bar`, scores[name] ?? 0);
  }
}

// The records are rounded to six places.
function compared({ score, violations }, { greedy, best_known: best }) {
  if (violations) return "Any legal floorplan scores more. Undo to take the overlap back.";
  if (best !== null && score > best + 1e-6) return "That beats the best known score.";
  if (best !== null && score > best - 1e-6) return "That equals the best known score.";
  const lead = score - greedy;
  if (Math.abs(lead) < 1e-6) return "Level with greedy.";
  const gap = Math.abs(lead).toFixed(Math.abs(lead) < 1e-4 ? 6 : 4);
  return `${gap} ${lead > 0 ? "ahead of" : "behind"} greedy.`;
}

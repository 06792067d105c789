// The address names the design, and its history entry keeps the game, for Reload and Back. A reload
// that fails empties that entry, so session storage also holds the latest game of each design.

export const DEFAULT_TIER = document.body.dataset.defaultTier;

/** A task and a seed, both text. The seed of a reference task is empty. */
export function chosen() {
  const query = new URLSearchParams(location.search);
  const task = query.get("task") || DEFAULT_TIER;
  return { task: task.toLowerCase(), seed: query.get("seed") ?? "" };
}

/** The same text for every spelling of a design. */
export const queryOf = ({ task, seed }) =>
  `?${new URLSearchParams(seed ? { task, seed: seed.replace(/^0+(?=\d)/, "") } : { task })}`;

export const isChosen = (choice) => queryOf(choice) === queryOf(chosen());

export const visit = (choice) => history.pushState(null, "", queryOf(choice));

const key = () => `floorplan${queryOf(chosen())}`;

/** The chosen design's moves, undone moves and hints. Going back does not lower the hints. */
export function kept() {
  const latest = stored();
  const { moves = [], undone = [], hints = 0 } = history.state ?? latest ?? {};
  return { moves, undone, hints: Math.max(hints, latest?.hints ?? 0) };
}

export function keep(game) {
  history.replaceState(game, "");
  try {
    sessionStorage.setItem(key(), JSON.stringify(game));
  } catch {
    // The browser's settings forbid storage, which leaves the history entry.
  }
}

function stored() {
  try {
    return JSON.parse(sessionStorage.getItem(key()));
  } catch {
    return null;
  }
}

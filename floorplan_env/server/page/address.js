// The address names the design.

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

// The address names the design. Its history entry keeps the moves, for Reload and Back.

/** A task and a seed, both text. The seed of a reference task is empty. */
export function chosen() {
  const query = new URLSearchParams(location.search);
  return { task: (query.get("task") || "easy").toLowerCase(), seed: query.get("seed") ?? "" };
}

export const queryOf = ({ task, seed }) =>
  `?${new URLSearchParams(seed ? { task, seed } : { task })}`;

export const visit = (choice) => history.pushState(null, "", queryOf(choice));

export const kept = () => history.state;

export const keep = (state) => history.replaceState(state, "");

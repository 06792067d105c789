// Small helpers. Text only ever enters the page through `textContent`.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (typeof children === "string") element.textContent = children;
  else element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, children = []) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, children = []) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Unchanged text is left alone, so that a live region does not repeat it. */
export function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export const fill = (id, share) => byId(id).style.setProperty("--share", share);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

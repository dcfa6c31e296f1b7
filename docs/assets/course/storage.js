// The learner's work, in the browser's local storage. tools/in_browser/storage.py lists the keys.
const PREFIX = "minicaffe-course:";

const unsaved = new Map(); // what the browser refused to store, kept until the page is closed
const listeners = [];

function stored() {
  try {
    return Object.entries(localStorage).filter(([key]) => key.startsWith(PREFIX));
  } catch {
    return []; // the reader has turned storage off
  }
}

/** Return every entry. */
export function all() {
  const entries = new Map([...stored().map(([key, value]) => [key.slice(PREFIX.length), value]), ...unsaved]);
  return Object.fromEntries([...entries].filter(([, value]) => value !== null));
}

/** Store some entries, and remove those that are null. */
export function update(changes) {
  for (const [key, value] of Object.entries(changes)) {
    try {
      if (value === null) localStorage.removeItem(PREFIX + key);
      else localStorage.setItem(PREFIX + key, value);
      unsaved.delete(key);
    } catch {
      unsaved.set(key, value);
    }
  }
  tell();
}

export function isAllSaved() {
  return [...unsaved.values()].every((value) => value === null);
}

/** Call `listener(entries)` now, and whenever this tab or another changes anything. */
export function watch(listener) {
  listeners.push(listener);
  listener(all());
}

function tell() {
  const entries = all();
  for (const listener of listeners) listener(entries);
}

addEventListener("storage", tell);
addEventListener("pageshow", tell); // a page that Back restores has missed the events
addEventListener("beforeunload", (event) => isAllSaved() || event.preventDefault());

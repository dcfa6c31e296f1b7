// The reader's work, in the browser's local storage. tools/in_browser/storage.py lists the keys.
const PREFIX = "minicaffe-course:";

const unsaved = new Map(); // what the browser refused to store, kept until the page is closed
const listeners = [];

function stored() {
  try {
    const ours = Object.entries(localStorage).filter(([key]) => key.startsWith(PREFIX));
    return ours.map(([key, value]) => [key.slice(PREFIX.length), value]);
  } catch {
    return []; // the reader has turned storage off
  }
}

/** Return every entry. */
export function all() {
  return Object.fromEntries([...new Map([...stored(), ...unsaved])].filter(([, value]) => value !== null));
}

/** Return one entry, or null. */
export function get(key) {
  try {
    return unsaved.has(key) ? unsaved.get(key) : localStorage.getItem(PREFIX + key);
  } catch {
    return null;
  }
}

/** Return the keys and values of the entries whose key has some beginning, in order. */
export function starting(beginning, entries = all()) {
  const keys = Object.keys(entries).filter((key) => key.startsWith(beginning));
  return keys.sort().map((key) => [key, entries[key]]);
}

function put(key, value) {
  if (value === null) localStorage.removeItem(PREFIX + key);
  else localStorage.setItem(PREFIX + key, value);
}

/** Write some entries in order. If the browser refuses one, take the others back. */
function putAll(entries) {
  const undo = [];
  try {
    for (const [key, value] of entries) {
      const before = localStorage.getItem(PREFIX + key);
      put(key, value);
      undo.unshift([key, before]);
    }
    return true;
  } catch {
    for (const entry of undo) put(...entry);
    return false;
  }
}

/** Store all of some changes or none, and say which. A null removes an entry. */
export function commit(changes) {
  // A copy is written before its original goes, and earlier versions make way for today's work.
  const entries = Object.entries(changes).sort(([, a], [, b]) => (a === null) - (b === null));
  const versions = starting("version:").map(([key]) => [key, null]);
  const fits = (share) => putAll([...versions.slice(0, Math.ceil(share * versions.length)), ...entries]);
  if (![0, 0.5, 1].some(fits)) return false;
  for (const [key] of entries) unsaved.delete(key);
  if (putAll(unsaved)) unsaved.clear(); // there may be room for them now
  tell();
  return true;
}

/** Store some changes. If the browser refuses, hold them for as long as this page is open. */
export function update(changes) {
  if (commit(changes)) return;
  for (const entry of Object.entries(changes)) unsaved.set(...entry);
  tell();
}

export function isAllSaved() {
  return [...unsaved.values()].every((value) => value === null);
}

/** Call `listener(entries, byAnotherTab)` now, and whenever this tab or another changes anything. */
export function watch(listener) {
  listeners.push(listener);
  listener(all(), true);
}

function tell(byAnotherTab = false) {
  const entries = all();
  for (const listener of listeners) listener(entries, byAnotherTab);
}

/** Return the CRC-32 of a text, which is what Python's `zlib.crc32` gives. */
export function fingerprint(text) {
  let crc = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

// A page that was asleep, or that Back restores, has missed the storage events.
for (const event of ["storage", "pageshow", "focus"]) {
  addEventListener(event, () => {
    if (putAll(unsaved)) unsaved.clear();
    tell(true);
  });
}
addEventListener("beforeunload", (event) => isAllSaved() || event.preventDefault());

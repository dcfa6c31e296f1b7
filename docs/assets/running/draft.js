// A text that the reader may change. The browser stores it for as long as it differs from the page's.
import * as storage from "./storage.js";
import { isVersionDue, keepVersion } from "./versions.js";

export class Draft {
  /** `notes` are entries that are stored along with the first edit, and removed with the last. */
  constructor(key, original, notes = {}) {
    Object.assign(this, { key, original, notes });
  }

  get text() {
    return storage.get(this.key) ?? this.original;
  }

  get isEdited() {
    return this.text !== this.original;
  }

  /** Store the result of an edit, which took out `deleted` characters. */
  save(text, deleted) {
    const stored = storage.all();
    const entries = Object.entries(this.notes).map(([key, value]) => [key, stored[key] ?? value]);
    entries.push([this.key, text]);
    storage.update(Object.fromEntries(entries.map(([key, value]) => [key, text === this.original ? null : value])));
    if (isVersionDue(this.key, deleted)) keepVersion(this.key, stored[this.key]);
  }

  replace(text) {
    this.save(text, Infinity);
  }
}

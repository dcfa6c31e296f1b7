// Earlier versions of each text that the reader edits, and the panel that brings one back.
import { button, element } from "../dom.js";
import * as storage from "./storage.js";

const INTERVAL = 120_000; // milliseconds of typing between two versions
const LARGE_DELETION = 20; // characters
const MOST_OF_ONE = 30; // versions
const MOST_IN_ALL = 1_000_000; // characters, which is a fifth of what a browser stores

/** Return the versions of one text, or of all, oldest first. */
export function versionsOf(wanted) {
  const versions = storage.starting("version:").map(([entry, text]) => {
    const [, time, key] = entry.match(/^version:(\d+):(.*)$/s);
    return { entry, time: Number(time), key, text };
  });
  return versions.filter(({ key }) => !wanted || key === wanted);
}

/** Choose the version to give up, so that the rest lie further apart the older they are. */
function leastMissed(versions) {
  const worth = (index) => (versions[index + 1].time - versions[index - 1].time) / (Date.now() - versions[index].time);
  const inner = [...versions.keys()].slice(1, -5);
  return versions[inner.sort((a, b) => worth(a) - worth(b))[0]];
}

/** Keep `text` as a version of the entry `key`, if there is room. */
export function keepVersion(key, text) {
  const own = versionsOf(key);
  if (!text?.trim() || text === own.at(-1)?.text || text.length > MOST_IN_ALL / 4) return;
  const time = Math.max(Date.now(), (own.at(-1)?.time ?? 0) + 1);
  const changes = { [`version:${time}:${key}`]: text };
  if (own.length >= MOST_OF_ONE) changes[leastMissed(own).entry] = null;
  let size = text.length;
  for (const version of versionsOf().reverse()) {
    if ((size += version.text.length) > MOST_IN_ALL) changes[version.entry] = null;
  }
  storage.commit(changes);
}

/** Say whether an edit that took out `deleted` characters calls for a version of what was there. */
export function isVersionDue(key, deleted) {
  return deleted >= LARGE_DELETION || Date.now() - (versionsOf(key).at(-1)?.time ?? 0) > INTERVAL;
}

/** Make a button, and the panel that it opens. `draft` is the Draft whose versions it shows. */
export function versionsPanel(draft) {
  let texts = [];
  const preview = element("code");
  const choice = element("select", { ariaLabel: "Version" });
  choice.onchange = () => (preview.textContent = texts[choice.selectedIndex]);
  const restore = button("Restore this version", () => {
    draft.replace(texts[choice.selectedIndex]);
    toggle();
  });
  const actions = element("div", { className: "actions apart" }, choice, restore);
  const panel = element("div", { hidden: true }, actions, element("pre", { className: "kept" }, preview));
  const opener = Object.assign(button("Earlier versions", toggle, "plain"), { ariaExpanded: "false" });

  function toggle() {
    panel.hidden = !panel.hidden;
    opener.ariaExpanded = String(!panel.hidden);
    const versions = versionsOf(draft.key).reverse();
    const names = versions.map(({ time, text }) => `${new Date(time).toLocaleString()}, ${text.length} characters`);
    texts = [...versions.map(({ text }) => text), draft.original];
    choice.replaceChildren(...[...names, "As it was given"].map((name) => element("option", {}, name)));
    choice.onchange();
    opener.focus();
  }
  return [opener, panel];
}

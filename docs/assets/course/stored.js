// Listing all that this browser stores, and removing some or all of it.
import { button, element } from "../dom.js";
import * as storage from "../running/storage.js";
import { versionsOf } from "../running/versions.js";

const MOST_SHOWN = 200_000; // characters
const CLEAR = "Remove all your files, their earlier versions and your progress from this browser? This cannot be undone.";

const size = (characters) => `${Math.ceil(characters / 1000).toLocaleString("en")} kB`;

function remove(keys, question) {
  if (confirm(question)) storage.update(Object.fromEntries(keys.map((key) => [key, null])));
}

function listed([key, text]) {
  const name = key.replace(/^file:(NN-)?/, "").replace(/^edit:(.*)#.*/, "A block that you edited in /$1");
  const removeThis = () => {
    const keys = [key, key.replace(/^file:/, "given:"), ...versionsOf(key).map(({ entry }) => entry)];
    remove(keys, `Remove “${name}” and its earlier versions from this browser? This cannot be undone.`);
  };
  const summary = element("summary", {}, `${name} (${size(text.length)})`);
  const code = element("pre", { className: "kept" }, element("code", {}, text.slice(0, MOST_SHOWN)));
  const actions = element("div", { className: "actions apart" }, button("Remove", removeThis));
  return element("details", { className: "example" }, summary, code, actions);
}

export function listStored(place) {
  const [list, total] = [element("div"), element("span", { className: "status" })];
  const clear = button("Clear this browser", () => remove(Object.keys(storage.all()), CLEAR));
  place.append(list, element("div", { className: "actions apart" }, clear, total));
  let shown;
  storage.watch((stored) => {
    const texts = [...storage.starting("file:", stored), ...storage.starting("edit:", stored)];
    if (shown !== (shown = JSON.stringify(texts))) list.replaceChildren(...texts.map(listed));
    const used = Object.entries(stored).flat().reduce((sum, text) => sum + text.length, 0);
    total.textContent = used ? `It holds ${size(used)}, and has room for about 5,000 kB.` : "Nothing is stored.";
  });
}

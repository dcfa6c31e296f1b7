// Showing which tasks have passed, and counting the hints that are opened.
import { element } from "../dom.js";
import * as storage from "./storage.js";

/** Keep `place` saying how some tasks stand. */
export function mark(tasks, place = element("span", { className: "mark" })) {
  storage.watch((stored) => {
    const count = (kind) => tasks.filter((task) => stored[`${kind}:${task}`]).length;
    const [passed, skipped] = [count("passed"), count("skipped")];
    const ofOne = skipped ? "skipped" : passed ? "✓ passed" : "not passed yet";
    const ofMany = `${passed} of ${tasks.length} passed${skipped ? `, ${skipped} skipped` : ""}`;
    place.textContent = tasks.length === 1 ? ofOne : ofMany;
    place.classList.toggle("done", passed === tasks.length);
  });
  return place;
}

/** Offer a hint only after the one before it, and remember that it was opened, as `hint` does. */
export function countHint(details) {
  const [task, number] = details.dataset.hint.split(" ");
  const opened = (stored) => Number(stored[`hints:${task}`] ?? 0);
  storage.watch((stored) => (details.hidden = number > opened(stored) + 1));
  details.addEventListener("toggle", () => {
    if (details.open && number > opened(storage.all())) storage.update({ [`hints:${task}`]: number });
  });
}

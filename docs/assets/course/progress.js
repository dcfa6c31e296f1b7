// Showing which tasks have passed, and counting the hints that are opened.
import * as storage from "../running/storage.js";

/** A pass holds only while each file that was checked is as it was then. */
function stateOf(task, stored) {
  if (stored[`skipped:${task}`]) return "skipped";
  if (!stored[`passed:${task}`]) return "todo";
  const checked = JSON.parse(stored[`checked:${task}`] ?? "null");
  const isSame = ([key, fingerprint]) => storage.fingerprint(stored[key] ?? "") === fingerprint;
  return checked && Object.entries(checked).every(isSame) ? "passed" : "changed";
}

/** Keep `place` saying how the tasks in its `data-tasks` stand. */
export function mark(place) {
  const tasks = place.dataset.tasks.split(" ");
  const todo = place.dataset.unchecked ? "not checked" : "not passed yet";
  const ofOne = { passed: "✓ passed", changed: "changed since it passed", skipped: "skipped", todo };
  storage.watch((stored) => {
    const states = tasks.map((task) => stateOf(task, stored));
    const count = (wanted) => states.filter((state) => state === wanted).length;
    const others = ["changed", "skipped"].filter(count).map((state) => `, ${count(state)} ${state}`);
    const ofMany = `${count("passed")} of ${tasks.length} passed${others.join("")}`;
    place.textContent = tasks.length === 1 ? ofOne[states[0]] : ofMany;
    place.classList.toggle("done", count("passed") === tasks.length);
  });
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

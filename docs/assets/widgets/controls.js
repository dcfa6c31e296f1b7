// What the widgets share. A widget computes nothing: it plays back a trace that
// tools/sitegen/traces.py recorded from the engine. Its controls all work by keyboard.
import { element } from "../dom.js";

/** Make a labelled slider that shows its value. */
export function slider(name, min, max, value, changed) {
  const input = element("input", { type: "range", min, max, value, ariaLabel: name });
  input.autocomplete = "off"; // or Back would restore the slider, and not what the widget shows
  const shown = element("span", { className: "value" });
  input.addEventListener("input", changed);
  return {
    input,
    label: element("label", {}, element("span", {}, name), input, shown),
    read() {
      shown.textContent = input.value;
      return input.valueAsNumber;
    },
  };
}

export function panel(title, ...children) {
  return element("div", { className: "panel" }, element("b", {}, title), ...children);
}

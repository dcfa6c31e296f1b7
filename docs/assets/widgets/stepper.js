// Step through a net's forward pass, the building of its backward pass, and that pass running.
import { button, classes, element } from "../dom.js";
import { panel, slider } from "./controls.js";

export function stepper(root, { operators, forward, frames }) {
  const step = slider("step", 0, frames.length - 1, 0, show);
  const note = element("p", { className: "note", role: "status" });
  const net = element("ol", { start: 0 });
  const blobs = element("dl");

  function move(by) {
    step.input.valueAsNumber += by;
    show();
  }

  function operatorRow(frame, index) {
    const className = classes({
      backward: index >= forward,
      current: index === frame.at,
      added: index >= frame.length - (frame.added ?? 0),
    });
    return element("li", { className }, operators[index].replace(" -> ", " → "));
  }

  function blobRow(frame, name) {
    const use = ["written", "read"].find((kind) => frame[kind]?.includes(name)) ?? "";
    const parts = [element("dt", {}, name), element("dd", {}, frame.blobs[name])];
    return element("div", { className: use }, ...parts, element("dd", { className: "use" }, use));
  }

  function show() {
    const frame = frames[step.read()];
    note.replaceChildren(element("b", {}, `${frame.phase}. `), frame.note);
    net.replaceChildren(...operators.slice(0, frame.length).map((_, i) => operatorRow(frame, i)));
    blobs.replaceChildren(...Object.keys(frame.blobs).map((name) => blobRow(frame, name)));
    // On a phone the list is short and scrolls, so that the values stay near the buttons.
    const row = net.querySelector(".added") ?? net.querySelector(".current");
    net.scrollTop = row ? row.offsetTop - net.clientHeight / 3 : 0;
  }

  root.append(
    element(
      "div",
      { className: "controls" },
      button("Back", () => move(-1)),
      button("Next", () => move(1)),
      step.label,
    ),
    note,
    element("div", { className: "panels" }, panel("The net", net), panel("The workspace", blobs)),
    element("p", { className: "help" }, "Press Next, or use ← and → once a control has the focus."),
  );
  root.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by && event.target !== step.input) move(by);
  });
  show();
}

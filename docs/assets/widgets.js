// The two widgets. They compute nothing: each plays back a trace that tools/sitegen/traces.py
// recorded from the engine. Every control is a button or a slider, so the keyboard works.
"use strict";

/** Make an element. Strings among the children stay text. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Join the names of the classes whose condition holds. */
function classes(conditions) {
  return Object.keys(conditions).filter((name) => conditions[name]).join(" ");
}

/** Make a labelled slider that shows its value. */
function slider(name, min, max, value, changed) {
  const input = element("input", { type: "range", name, min, max, value, ariaLabel: name });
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

function panel(title, ...children) {
  return element("div", { className: "panel" }, element("b", {}, title), ...children);
}

function stepper(root, { operators, forward, frames }) {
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
  }

  root.append(
    element(
      "div",
      { className: "controls" },
      element("button", { onclick: () => move(-1) }, "Back"),
      element("button", { onclick: () => move(1) }, "Next"),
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

function im2col(root, { image, cases }) {
  const settings = [
    slider("kernel", 1, 4, 3, show),
    slider("stride", 1, 3, 1, show),
    slider("pad", 0, 2, 0, show),
  ];
  const column = slider("column", 0, 1, 0, show);
  const note = element("p", { className: "note", role: "status" });
  const imageGrid = element("div", { className: "cells image", ariaHidden: true });
  const matrixGrid = element("div", { className: "cells matrix", ariaHidden: true });
  const scroller = element("div", { className: "scroller" }, matrixGrid);

  /** Fill a grid with numbers. Pixels count from 1, so a 0 is padding. */
  function draw(grid, rows, isChosen, columnAt) {
    const cell = (value, y, x) => {
      const className = classes({ padding: value === 0, chosen: isChosen(y, x) });
      const onclick = () => {
        column.input.value = columnAt(y, x);
        show();
      };
      return element("span", { className, onclick }, value);
    };
    grid.style.setProperty("--across", rows[0].length);
    grid.replaceChildren(...rows.flatMap((row, y) => row.map((value, x) => cell(value, y, x))));
  }

  function padded(pad) {
    const range = (size) => Array.from({ length: size + 2 * pad }, (_, index) => index - pad);
    return range(image.length).map((y) => range(image[0].length).map((x) => image[y]?.[x] ?? 0));
  }

  function show() {
    const [kernel, stride, pad] = settings.map((setting) => setting.read());
    const { down, across, matrix } = cases[[kernel, stride, pad]];
    column.input.max = down * across - 1;
    const chosen = column.read();
    const [top, left] = [Math.floor(chosen / across), chosen % across];
    const covers = (position, pixel) => pixel >= position * stride && pixel < position * stride + kernel;
    const nearest = (pixel, count) =>
      Math.max(0, Math.min(count - 1, Math.round((pixel - (kernel - 1) / 2) / stride)));

    draw(
      imageGrid,
      padded(pad),
      (y, x) => covers(top, y) && covers(left, x),
      (y, x) => nearest(y, down) * across + nearest(x, across),
    );
    draw(matrixGrid, matrix, (_, x) => x === chosen, (_, x) => x);
    scroller.scrollLeft = matrixGrid.children[chosen].offsetLeft - scroller.clientWidth / 2;
    note.textContent =
      `The window has ${down} × ${across} positions, so the matrix is ${matrix.length} × ${down * across}. ` +
      `Column ${chosen} is the window at position (${top}, ${left}): ` +
      `${matrix.map((row) => row[chosen]).join(", ")}.`;
  }

  root.append(
    element("div", { className: "controls" }, ...[...settings, column].map((one) => one.label)),
    note,
    element("div", { className: "panels" }, panel("The image", imageGrid), panel("Its columns", scroller)),
    element("p", { className: "help" }, "Move a slider (Tab, then ← and →), or click a number."),
  );
  show();
}

for (const root of document.querySelectorAll("[data-widget]")) {
  const trace = JSON.parse(root.querySelector("script").textContent);
  ({ stepper, im2col })[root.dataset.widget](root, trace);
  root.classList.add("ready");
}

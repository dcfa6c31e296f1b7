// Show which pixels of an image im2col puts in each column.
import { classes, element } from "../dom.js";
import { panel, slider } from "./controls.js";

export function im2col(root, { image, cases }) {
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
      return element("span", { className, onclick: () => choose(columnAt(y, x), value) }, value);
    };
    grid.style.setProperty("--across", rows[0].length);
    grid.replaceChildren(...rows.flatMap((row, y) => row.map((value, x) => cell(value, y, x))));
  }

  function choose(number, pixel) {
    if (number !== undefined) {
      column.input.value = number;
      show();
      return;
    }
    for (const cell of root.querySelectorAll(".chosen")) cell.classList.remove("chosen");
    note.textContent =
      `No column has ${pixel ? `pixel ${pixel}` : "that padding"}. ` +
      "With this kernel and stride, the window never covers it, so it has no effect on the output.";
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
    const columnWith = (y, x) => {
      const [row, place] = [nearest(y, down), nearest(x, across)];
      return covers(row, y) && covers(place, x) ? row * across + place : undefined;
    };

    draw(imageGrid, padded(pad), (y, x) => covers(top, y) && covers(left, x), columnWith);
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

// What every page runs. running/main.js is added too when the site is built with its runtime.
import { showExactEntries } from "./search.js";
import { cueScrolling } from "./scrolling.js";
import { im2col } from "./widgets/im2col.js";
import { stepper } from "./widgets/stepper.js";

for (const root of document.querySelectorAll("[data-widget]")) {
  const trace = JSON.parse(root.querySelector("script").textContent);
  root.classList.add("ready");
  ({ stepper, im2col })[root.dataset.widget](root, trace);
}
document.querySelectorAll(".picture, div.formula, .widget .scroller").forEach(cueScrolling);
showExactEntries();

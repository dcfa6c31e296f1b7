// A phone shows no scroll bar, so a picture or a formula that is too wide for it has to say so.
import { element } from "./dom.js";

export function cueScrolling(box) {
  const cue = element("div", { className: "scroll-cue", hidden: true }, "Scroll sideways for the rest →");
  box.before(cue);
  const observer = new ResizeObserver(() => (cue.hidden = box.scrollWidth <= box.clientWidth + 1));
  for (const watched of [box, ...box.children]) observer.observe(watched);
}

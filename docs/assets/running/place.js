// Bringing the reader back to where they were, after Back or a reload. The browser goes back by
// pixels, but editors and outputs change the height of everything above that place.
const KEY = `minicaffe-place:${location.pathname}`;

// These are taken before any script adds to the page, so that they are the same at every visit.
const landmarks = [...document.querySelectorAll(".md-content__inner > :not(.ran, .picture)")];
const topOf = (landmark) => landmark.getBoundingClientRect().top;

function note() {
  const distances = landmarks.map((one) => (one.offsetHeight ? Math.abs(topOf(one) - innerHeight / 4) : Infinity));
  const index = distances.indexOf(Math.min(...distances));
  sessionStorage.setItem(KEY + location.hash, JSON.stringify(scrollY ? [index, topOf(landmarks[index])] : null));
}

function goBack() {
  const isReturn = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  const [index, top] = (isReturn && JSON.parse(sessionStorage.getItem(KEY + location.hash))) || [];
  if (landmarks[index]) scrollBy(0, topOf(landmarks[index]) - top);
  else if (!isReturn) document.querySelector(":target")?.scrollIntoView();
}

/** Go back to the reader's place once the promise `ready` is kept, unless they have moved on. */
export async function keepPlace(ready) {
  let hasMoved = false;
  for (const event of ["wheel", "keydown", "pointerdown"]) addEventListener(event, () => (hasMoved = true), { once: true });
  addEventListener("pagehide", note);
  await ready;
  // An editor measures its lines when it comes into view, which moves what is below it once more.
  for (let frame = 0; frame < 10 && !hasMoved; frame++) {
    goBack();
    await new Promise(requestAnimationFrame);
  }
}

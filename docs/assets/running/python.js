// Calling Python from a page. Each call has a new worker, so that it starts clean, and so that
// ending the worker stops any loop. Nothing is loaded before the first call.

/** The call was ended before it had a result. */
export class Stopped extends Error {}

let spare; // a worker that is getting ready for the next call
let stopCurrent = () => {};

/** Start a worker, which at once imports the module of the function called `name`. */
function newWorker(name) {
  return new Worker(new URL("worker.js", import.meta.url), { type: "module", name: name.split(".")[0] });
}

/** End the call that is running, if there is one. */
export function stop(reason = "Stopped.") {
  stopCurrent(new Stopped(reason));
}

/**
 * Call a function of tools/in_browser, such as "programs.run", and return its result. A page makes
 * one call at a time. `watcher` is told of `progress(share)`, `started()` and `printed(text)`.
 */
export async function call(name, argument, watcher) {
  stop();
  const worker = spare ?? newWorker(name);
  spare = undefined;
  let started = false;
  try {
    return await new Promise((resolve, reject) => {
      stopCurrent = reject;
      worker.onerror = (event) => reject(new Error(event.message ?? "the worker did not load"));
      worker.onmessage = ({ data }) => {
        if ("progress" in data) watcher.progress(data.progress);
        else if ("printed" in data) watcher.printed(data.printed);
        else if ("result" in data) resolve(data.result);
        else if ("problem" in data) reject(new Error(data.problem));
        else {
          started = true;
          watcher.started();
        }
      };
      worker.postMessage({ name, argument });
    });
  } finally {
    worker.terminate();
    if (started) spare ??= newWorker(name);
  }
}

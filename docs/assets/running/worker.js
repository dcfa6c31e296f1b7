// A worker that starts Python, and calls functions of tools/in_browser. It sends {progress} while it
// loads, {started}, {doing} and {printed} while it runs, and at last {result}, {missing} or {problem}.
const RUNTIME = new URL("../../runtime/", import.meta.url);
const PROJECT = "/project";
const MOST_PRINTED = 200_000; // characters; a loop that prints for ever must not fill the page
const OVERFLOWED = "The browser's stack overflowed. Either a function calls itself without end, or a chain of many hundred objects, each holding the next, was freed at once.";

let [arrived, expected] = [0, Infinity]; // bytes

/** Do something that needs the network, and name the file if it fails. */
async function downloading(address, job) {
  try {
    return await job();
  } catch (error) {
    postMessage({ missing: String(address).split("/").at(-1) });
    throw error;
  }
}

// Pyodide makes its own calls of `fetch`. If one fails, it waits for ever or goes on without the file.
const plainFetch = self.fetch;
self.fetch = (address, options) =>
  downloading(address, async () => {
    const response = await plainFetch(address, options);
    if (!response.ok) throw new Error(response.statusText);
    const reader = response.clone().body.getReader();
    for (let chunk; !(chunk = await reader.read()).done; ) {
      arrived += chunk.value.length;
      postMessage({ progress: Math.min(arrived / expected, 1) });
    }
    return response;
  });

function outputStream() {
  const decoder = new TextDecoder();
  let length = 0;
  return {
    write(bytes) {
      if (length <= MOST_PRINTED) {
        const printed = decoder.decode(bytes, { stream: true }).slice(0, MOST_PRINTED + 1);
        length += printed.length;
        postMessage({ printed });
        if (length > MOST_PRINTED) postMessage({ printed: "\n[The rest is too long to show.]\n" });
      }
      return bytes.length;
    },
  };
}

async function startPython() {
  const at = (path) => new URL(path, RUNTIME).href;
  const manifest = await (await fetch(at("manifest.json"), { cache: "no-cache" })).json();
  expected = manifest.bytes;
  const project = fetch(at(manifest.project)).then((response) => response.arrayBuffer());
  const scripts = ["pyodide.mjs", "pyodide.asm.mjs"].map((name) => at(manifest.folder + name));
  const [{ loadPyodide }] = await Promise.all(scripts.map((script) => downloading(script, () => import(script))));
  const python = await loadPyodide({
    packages: manifest.wheels.map(at),
    env: { PYTHONUNBUFFERED: "1", COLUMNS: "88", NO_COLOR: "1" },
    stdout: () => {},
  });
  python.unpackArchive(await project, "zip", { extractDir: PROJECT });
  python.runPython(`import sys; sys.path[:0] = ["${PROJECT}", "${PROJECT}/tools"]`);
  python.pyimport(self.name);
  python.setStdin({ stdin: () => null });
  return python;
}

function explain(error) {
  if (/call stack|too much recursion/i.test(error.message)) return OVERFLOWED;
  return `Python could not go on: ${error.message.trim().split("\n").at(-1)}`;
}

const starting = startPython();

onmessage = async ({ data: { name, argument } }) => {
  try {
    const python = await starting;
    const output = outputStream();
    python.setStdout(output);
    python.setStderr(output);
    postMessage({ started: true });
    const result = python.pyimport("in_browser").call(name, JSON.stringify(argument), (doing) => postMessage({ doing }));
    postMessage({ result: JSON.parse(result) });
  } catch (error) {
    postMessage({ problem: explain(error) });
  }
};

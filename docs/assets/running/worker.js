// A worker that starts Python, calls one function of tools/in_browser, and is then thrown away.
// It sends {progress} while it loads, {printed} while it runs, and at last {result} or {problem}.
const RUNTIME = new URL("../../runtime/", import.meta.url);
const PROJECT = "/project";
const MOST_PRINTED = 200_000; // characters; a loop that prints for ever must not fill the page

/** Report the share of `total` bytes that has arrived. Pyodide makes its own calls of `fetch`. */
function reportDownloads(total) {
  const plainFetch = self.fetch;
  let arrived = 0;
  async function count(reader) {
    for (let chunk; !(chunk = await reader.read()).done; ) {
      arrived += chunk.value.length;
      postMessage({ progress: Math.min(arrived / total, 1) });
    }
  }
  self.fetch = async (...request) => {
    const response = await plainFetch(...request);
    // Pyodide would only log a failure, and then wait for ever.
    if (!response.ok) postMessage({ problem: `${response.url} is not there` });
    count(response.clone().body.getReader());
    return response;
  };
}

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
  reportDownloads(manifest.bytes);
  const project = fetch(at(manifest.project)).then((response) => response.arrayBuffer());
  const { loadPyodide } = await import(at(`${manifest.folder}pyodide.mjs`));
  const python = await loadPyodide({
    packages: manifest.wheels.map(at),
    env: { PYTHONUNBUFFERED: "1", COLUMNS: "88", NO_COLOR: "1" },
    stdout: () => {},
  });
  python.unpackArchive(await project, "zip", { extractDir: PROJECT });
  python.runPython(`import sys; sys.path[:0] = ["${PROJECT}", "${PROJECT}/tools"]`);
  python.pyimport(`in_browser.${self.name}`);
  const output = outputStream();
  python.setStdout(output);
  python.setStderr(output);
  python.setStdin({ stdin: () => null });
  return python;
}

const starting = startPython();

onmessage = async ({ data: { name, argument } }) => {
  try {
    const python = await starting;
    postMessage({ started: true });
    const result = python.pyimport("in_browser").call(name, JSON.stringify(argument));
    postMessage({ result: JSON.parse(result) });
  } catch (error) {
    postMessage({ problem: error.message });
  }
};

// Ordering asynchronous work.

/** Runs `task` one at a time. A call resolves after a run that began later than it; calls that wait share that run. */
export function serial(task) {
  let running = Promise.resolve();
  let next = null;
  return () =>
    (next ??= running.then(() => {
      next = null;
      const run = task();
      running = run.catch(() => {});
      return run;
    }));
}

/** Calls `action` once there is a pause, so that slow work never holds up a run of answers. */
export function afterPause(action, milliseconds, signal) {
  let timer;
  signal.addEventListener("abort", () => clearTimeout(timer));
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

/** Calls `load` on parts of a list, one after the other, and joins the results. */
export async function inParts(items, size, load) {
  const results = [];
  for (let start = 0; start < items.length; start += size)
    results.push(...(await load(items.slice(start, start + size))));
  return results;
}

/** `crypto.randomUUID` is missing on a page that another machine serves without TLS. */
export const randomKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

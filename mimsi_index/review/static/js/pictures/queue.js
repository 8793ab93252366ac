// The order in which thumbnails are fetched: what is in sight first, and nothing for what has left the page.

const AT_ONCE = 4; // a browser opens six connections, and answers must never wait behind thumbnails

let waiting = [];
let running = 0;

/** Resolves to what `job` resolves to, once it has had its turn. */
export function inTurn(element, job) {
  return new Promise((resolve, reject) => {
    waiting.push({ element, wasShown: false, run: () => job().then(resolve, reject) });
    startNext();
  });
}

function startNext() {
  if (running >= AT_ONCE) return;
  // An element that is still being put together has not left the page.
  for (const job of waiting) job.wasShown ||= job.element.isConnected;
  waiting = waiting.filter((job) => job.element.isConnected || !job.wasShown);
  while (running < AT_ONCE && waiting.length) {
    const first = Math.max(
      0,
      waiting.findIndex(({ element }) => inSight(element)),
    );
    const [{ run }] = waiting.splice(first, 1);
    running += 1;
    run().finally(() => {
      running -= 1;
      startNext();
    });
  }
}

function inSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

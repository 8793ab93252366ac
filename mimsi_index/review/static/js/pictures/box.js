// Drawing a box on a picture with a mouse, pen or finger.

const SMALLEST_PIXELS = 8;

/** Calls `onchange` with (left, top, right, bottom) in fractions while dragging, and with null after a plain click. */
export function drawBoxes(element, onchange) {
  element.addEventListener("pointerdown", (start) => {
    if (start.button !== 0) return;
    const { left, top, width, height } = element.getBoundingClientRect();
    const span = (a, b, origin, length) =>
      [Math.min(a, b), Math.max(a, b)].map((at) => Math.min(1, Math.max(0, (at - origin) / length)));
    const follow = (event) => {
      const [x0, x1] = span(start.clientX, event.clientX, left, width);
      const [y0, y1] = span(start.clientY, event.clientY, top, height);
      onchange(Math.min((x1 - x0) * width, (y1 - y0) * height) < SMALLEST_PIXELS ? null : [x0, y0, x1, y1]);
    };
    const drag = new AbortController();
    element.setPointerCapture(start.pointerId);
    for (const type of ["pointermove", "pointerup"]) element.addEventListener(type, follow, { signal: drag.signal });
    element.addEventListener("lostpointercapture", () => drag.abort(), { signal: drag.signal });
    follow(start);
  });
}

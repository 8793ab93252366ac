// A double click is one action. Its second click would land on whatever the first one put there: the next picture, or
// another row. So no button takes it, unless the button only moves and says so with `data-repeats`.

export function ignoreSecondClicks() {
  const ignore = (event) => {
    const control = event.target.closest?.("button, label, input[type=checkbox], dialog");
    if (event.detail < 2 || !control || "repeats" in control.dataset) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignore, { capture: true });
}

// Playing a film from the moment of one of its frames.

import { call } from "../server/api.js";
import { clockTime, frameTime, isFrame } from "../state/images.js";
import { h, icon } from "../ui/dom.js";
import { searchFilm } from "../ui/links.js";
import { toast } from "../ui/toast.js";

/** Nothing, unless the picture is a frame of a film. The film is laid over the `frame` that shows the picture. */
export function filmButtons(picture, frame, signal) {
  if (!isFrame(picture)) return null;
  const time = frameTime(picture);

  async function play() {
    const { url } = await call("film_link", { ref: picture.id });
    const video = h("video", { src: `${url}#t=${time}`, controls: true, autoplay: true, playsinline: true });
    video.addEventListener("error", () => {
      video.remove();
      toast(`This browser cannot play the film. Open it in a player, at ${clockTime(time)}.`);
    });
    frame.element.querySelector("video")?.remove();
    if (!signal.aborted) frame.element.append(video);
  }

  const onclick = () => play().catch((error) => toast(error.message));
  return [
    h("button", { onclick }, icon("play"), `Play from ${clockTime(time)}`),
    h("button", { onclick: () => searchFilm(picture) }, "All its frames"),
  ];
}

// The player's volume, which this browser remembers.

import { byId, setIcon } from "../common/dom.js";

const KEY = "kinodex volume";
const slider = byId("volume");
const mute = byId("mute");
const sound = { volume: 1, muted: false, ...JSON.parse(localStorage.getItem(KEY)) };
let playback = null;

export function controlVolumeOf(given) {
  playback = given;
  change({});
}

function change(changes) {
  Object.assign(sound, changes);
  localStorage.setItem(KEY, JSON.stringify(sound));
  playback?.set(sound);
  slider.value = sound.muted ? 0 : sound.volume;
  mute.ariaPressed = sound.muted;
  setIcon(mute, sound.muted ? "muted" : "sound");
}

change({});
mute.onclick = () => change({ muted: !sound.muted });
slider.oninput = () => {
  if (slider.valueAsNumber) change({ volume: slider.valueAsNumber, muted: false });
  else change({ muted: true });
};

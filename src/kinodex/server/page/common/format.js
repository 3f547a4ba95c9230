// Times, sizes and counts as people read and type them.

const twoDigits = (number) => String(number).padStart(2, "0");

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const minutes = Math.floor(tenths / 600);
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${twoDigits(minutes % 60)}:${rest}`;
}

export const spanText = ({ start, end }) => `${clock(start)} – ${clock(end)}`;

// From "90", "90s", "7,5" or "1:30.5". Anything else gives NaN.
export function parseSeconds(typed) {
  const text = typed.trim().replace(",", ".").replace(/\s*s$/i, "");
  if (!/^(\d+:){0,2}(\d+\.?\d*|\.\d+)$/.test(text)) return NaN;
  return text.split(":").reduce((total, part) => 60 * total + Number(part), 0);
}

export const toMilliseconds = (seconds) => Number(seconds.toFixed(3));

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString()} ${count === 1 ? noun : plural}`;
}

export function length(seconds) {
  if (seconds >= 5400) return counted(Math.round(seconds / 3600), "hour");
  if (seconds >= 90) return counted(Math.round(seconds / 60), "minute");
  return counted(Math.round(seconds), "second");
}

export function size(bytes) {
  const units = ["bytes", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${Number((bytes / 1000 ** power).toPrecision(3))}\u00a0${units[power]}`;
}

export const percent = (share) => `${Math.round(100 * share)}%`;

// Facts on one line, without those that are missing.
export const dotted = (...facts) => facts.filter(Boolean).join(" · ");

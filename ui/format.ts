const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

export function count(value: number): string {
  return value < 10 ? `${Number(value.toFixed(1))}` : WHOLE.format(value);
}

export function plural(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(power === 0 ? WHOLE : SHORT).format(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** In its one or two largest units. */
export function duration(durationMs: number): string {
  if (durationMs < 10) return `${Number(durationMs.toPrecision(2))} ms`;
  if (durationMs < 1000) return `${Math.floor(durationMs)} ms`;
  if (durationMs < 10_000) return `${Math.floor(durationMs / 100) / 10} s`;
  const seconds = Math.floor(durationMs / 1000);
  const two = (amount: number, unit: string, per: number, part: string): string =>
    `${count(Math.floor(amount / per))} ${unit}${amount % per ? ` ${amount % per} ${part}` : ""}`;
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return two(seconds, "min", 60, "s");
  if (seconds < 86_400) return two(Math.floor(seconds / 60), "h", 60, "min");
  return two(Math.floor(seconds / 3600), "d", 24, "h");
}

/** In the browser's time zone, with the date unless that is today's. */
export function timeOfDay(wallMs: number): string {
  const date = new Date(wallMs);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? "" : `${date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} `;
  return day + date.toLocaleTimeString("en-GB");
}

const NONE = "–";
const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number): string => whole.format(value);
export const compact = (value: number): string => short.format(value);

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function percent(share: number | null | undefined): string {
  return share == null ? NONE : `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
}

export function micros(value: number | null | undefined): string {
  if (value == null) return NONE;
  const [size, unit] = value >= 1e6 ? [1e6, "s"] : value >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  return `${compact(value / size)}\u00a0${unit}`;
}

export function bytes(value: number): string {
  if (value >= 2 ** 30) return `${compact(value / 2 ** 30)} GiB`;
  return value >= 2 ** 20 ? `${compact(value / 2 ** 20)} MiB` : `${Math.ceil(value / 1024)} KiB`;
}

/** In the browser's time zone, as 2026-01-31 12:00:00. */
export function time(value: string | null | undefined): string {
  return value == null ? NONE : new Date(value).toLocaleString("sv-SE");
}

export const day = (value: string): string => time(value).slice(0, 10);
export const clock = (value: string): string => time(value).slice(11);

/** The start of a step of so many seconds, as an axis shows it. */
export function stepLabel(start: string, step: number): string {
  return time(start).slice(...(step < 60 ? [11] : step < 3600 ? [11, 16] : [5, 16]));
}

export function list(items: readonly (string | number)[] | undefined, empty: string = NONE): string {
  return items?.length ? items.join(", ") : empty;
}

type Table = Record<string, unknown>;

export const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

const isTable = (it: unknown): it is Table => typeof it === "object" && it !== null && !Array.isArray(it);
const has = (items: unknown[], item: unknown): boolean => items.some((it) => same(it, item));

/** Two edits of `base` in one. Where both have changed the same setting, `mine` wins. */
export function merge<T>(base: T, mine: T, theirs: T): T {
  if (same(base, mine)) return theirs;
  if (Array.isArray(base) && Array.isArray(mine) && Array.isArray(theirs)) {
    const kept = mine.filter((item) => !has(base, item) || has(theirs, item));
    return [...kept, ...theirs.filter((item) => !has(base, item) && !has(mine, item))] as T;
  }
  if (!isTable(base) || !isTable(mine) || !isTable(theirs)) return mine;
  const merged = Object.keys({ ...theirs, ...mine }).map((key) => [
    key,
    merge(base[key], mine[key], theirs[key]),
  ]);
  return Object.fromEntries(merged.filter(([, value]) => value !== undefined)) as T;
}

export type Mapping = Record<string, unknown>;
export type KeyPath = readonly (string | number)[];

export function isMapping(value: unknown): value is Mapping {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value itself when it is a mapping, else an empty one. */
export function asMapping(value: unknown): Mapping {
  return isMapping(value) ? value : {};
}

export function valueAt(root: unknown, path: KeyPath): unknown {
  let value = root;
  for (const key of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Mapping)[key];
  }
  return value;
}

/** `value` inside one mapping for each key of `path`. */
export function nest(path: KeyPath, value: unknown): unknown {
  return path.reduceRight((inner, key) => ({ [key]: inner }), value);
}

/** Mappings merge, later ones winning. Lists, scalars and null replace. */
export function deepMerge(...layers: Mapping[]): Mapping {
  const merged = new Map<string, unknown>();
  for (const [key, value] of layers.flatMap((layer) => Object.entries(layer))) {
    const earlier = merged.get(key);
    merged.set(key, isMapping(earlier) && isMapping(value) ? deepMerge(earlier, value) : value);
  }
  return Object.fromEntries(merged);
}

/** A copy in which every scalar is replaced by what `change` returns for it. */
export function mapLeaves(
  value: unknown,
  change: (leaf: unknown, path: KeyPath) => unknown,
  path: KeyPath = [],
): unknown {
  if (Array.isArray(value)) return value.map((item, index) => mapLeaves(item, change, [...path, index]));
  if (!isMapping(value)) return change(value, path);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, change, [...path, key])]));
}

/** Every scalar and empty collection, with its path. */
export function leavesOf(value: unknown, path: KeyPath = []): [KeyPath, unknown][] {
  const children = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return children.length ? children.flatMap(([key, item]) => leavesOf(item, [...path, key])) : [[path, value]];
}

/** Computes on first use, and then gives the same value or throws the same error. */
export function lazy<T>(compute: () => T): () => T {
  let result: { value: T } | { error: unknown } | undefined;
  return () => {
    try {
      result ??= { value: compute() };
    } catch (error) {
      result = { error };
    }
    if ("error" in result) throw result.error;
    return result.value;
  };
}

/** Computes once for each immutable key, such as a settings snapshot, and forgets when the key is collected. */
export function memoize<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const results = new WeakMap<K, V>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as V;
  };
}

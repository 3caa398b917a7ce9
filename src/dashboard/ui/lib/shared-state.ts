import { useLayoutEffect, useState } from "preact/hooks";

export interface SharedState<T> {
  get(): T;
  set(value: T): void;
  /** Returns a function that ends the watch. */
  watch(listener: () => void): () => void;
  /** A hook: the component is drawn again when the value changes. */
  use(): T;
}

/** A value that belongs to the whole page, such as the address or the toasts. */
export function sharedState<T>(initial: T): SharedState<T> {
  let value = initial;
  const listeners = new Set<() => void>();
  function watch(listener: () => void): () => void {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }
  return {
    watch,
    get: () => value,
    set(next) {
      if (next === value) return;
      value = next;
      for (const listener of listeners) listener();
    },
    use() {
      const [, redraw] = useState({});
      const drawn = value;
      useLayoutEffect(() => {
        if (drawn !== value) redraw({});
        return watch(() => redraw({}));
      }, []);
      return value;
    },
  };
}

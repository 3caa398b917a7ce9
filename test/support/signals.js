/** A list that can be waited on, so that tests wait for things to happen instead of sleeping. */
export class Recording {
  items = [];
  #waiters = new Set();

  add(item) {
    this.items.push(item);
    for (const check of this.#waiters) check();
  }

  /** Resolves with the first truthy result of `test(items)`. */
  until(test) {
    return new Promise((resolve) => {
      const check = () => {
        const result = test(this.items);
        if (!result) return;
        this.#waiters.delete(check);
        resolve(result);
      };
      this.#waiters.add(check);
      check();
    });
  }

  /** Resolves with the nth item, counted from 1. */
  nth(n) {
    return this.until((items) => items[n - 1]);
  }
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const never = new Promise(() => undefined);

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

/** `then` for a value that is usually there already, so that its caller needs no timer and no await. */
export function andThen<T, Next>(
  value: T | PromiseLike<T>,
  next: (value: T) => Next | Promise<Next>,
): Next | Promise<Next> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value);
}

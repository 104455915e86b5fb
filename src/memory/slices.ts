const SLICE_MS = 8;
const ITEMS_PER_LOOK = 64;

/** Visits every item, and lets the rest of the process run every few milliseconds. A short list is done at once. */
export async function inSlices<Item>(items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
  let [visited, since] = [0, performance.now()];
  for (const item of items) {
    visit(item);
    if (++visited % ITEMS_PER_LOOK > 0 || performance.now() - since < SLICE_MS) continue;
    await new Promise((resolve) => setTimeout(resolve));
    since = performance.now();
  }
}

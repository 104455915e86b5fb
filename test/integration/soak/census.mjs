import { getEventListeners } from "node:events";
import { readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { queryObjects } from "node:v8";

const Timeout = setTimeout(() => {}).constructor;

export const tempDirectories = () => readdirSync(tmpdir()).length;

/** Finalizers and closing sockets need turns of the event loop, and may free more for the next collection. */
export async function collect() {
  for (let pass = 0; pass < 3; pass++) {
    await sleep(5);
    globalThis.gc();
  }
}

/** One reading can be some 200 KB too high, so this gives the least of three. */
export async function liveBytes() {
  let least = Infinity;
  for (let reading = 0; reading < 3; reading++) {
    await collect();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    least = Math.min(least, heapUsed + arrayBuffers);
  }
  return least;
}

/** Timers and descriptors are counted whether or not they keep the process alive. */
export async function census(signal) {
  await collect();
  return {
    signalListeners: getEventListeners(signal, "abort").length,
    processListeners: process.eventNames().reduce((total, name) => total + process.listenerCount(name), 0),
    activeHandles: process.getActiveResourcesInfo().length,
    timers: queryObjects(Timeout, { format: "count" }),
    descriptors: readdirSync("/dev/fd").length,
    tempDirectories: tempDirectories(),
  };
}

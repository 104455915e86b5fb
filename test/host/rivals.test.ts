// What happens when other hosts act between two steps of one.
import { memoryStore, type SessionStore } from "steadyloop";
import { expect, test } from "vitest";
import { deferred, makeTool } from "../support/harness.js";
import { world } from "./conformance.js";

test("a run that began while a host was taking the lock is resumed with its data", async () => {
  const real = memoryStore();
  const { host, client, halfway, goOn } = world(() => real);
  const [opening, mayOpen, working, mayReturn] = [deferred(), deferred(), deferred(), deferred()];
  const given: unknown[] = [];
  const open: SessionStore["open"] = async (id, options) => {
    opening.resolve();
    await mayOpen.promise;
    return real.open(id, options);
  };
  const pay = makeTool("pay", () => {
    working.resolve();
    return mayReturn.promise;
  });
  const first = await host({ setup: () => ({ client, tools: [pay] }) });
  await first.send("chat", "slow");
  await halfway;
  const setup = ({ data }) => {
    given.push(data);
    return { client };
  };
  const late = await host({ store: { ...real, open }, setup });
  await opening.promise;

  await first.send("chat", "pay", { key: "b", data: "ada" });
  goOn();
  await working.promise;
  const closing = first.close();
  mayReturn.resolve();
  await closing;
  mayOpen.resolve();
  await late.result("chat", "b");
  expect(given).toEqual(["ada"]);
});

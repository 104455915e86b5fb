// Like the built-in HTTP clients, this model does not read `request.messages`, which copies the list of messages.
import { BareLoop } from "../../dist/index.js";
import { modelInProcess, setUp as setUpLoop } from "./steadyloop.mjs";

/** @type {import("../contenders.mjs").SetUp} */
export function setUp(task) {
  const client = modelInProcess(task.reply, (request) => request);
  return setUpLoop(task, (options) => new BareLoop({ ...options, client }));
}

export type { Cursors, Host, HostEvent, QueuedMessage, SendMode, SendOptions } from "./host.js";

export { type PostgresMemoryOptions, postgresMemory } from "../../memory/postgres-memory.js";
export type { PostgresPool } from "./database.js";
export type { PostgresListener } from "./listener.js";
export { type PostgresStoreOptions, postgresStore } from "./store.js";

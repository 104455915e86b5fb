export type { SqliteDatabase } from "./connection.js";
export { type SqliteStoreOptions, sqliteStore } from "./store.js";

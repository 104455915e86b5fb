import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, test } from "vitest";
import { scratchDirectory } from "../memory/processes.js";
import { installBetterSqlite3 } from "./servers/better-sqlite3.js";
import { installNodes, NODE_VERSIONS } from "./servers/node.js";
import { runProgram } from "./servers/program.js";

const inProject = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const [, NODE_22, NODE_24] = NODE_VERSIONS;

let nodes: Record<string, string>;
let modules: string;

beforeAll(async () => {
  [nodes, modules] = await Promise.all([installNodes(), installBetterSqlite3()]);
});

// Neither driver runs on Node 20, so the suite has a runner of its own.
test.concurrent.each([
  ["node:sqlite", NODE_22],
  ["better-sqlite3", NODE_24],
])(
  "the store passes its suite with %s on Node %s",
  async (driver, version) => {
    await runProgram({
      command: nodes[version] as string,
      args: [
        ...[inProject("node_modules/vitest/vitest.mjs"), "run", "--root", inProject("")],
        ...["--config", inProject("test/integration/sqlite/vitest.config.ts")],
      ],
      env: {
        SQLITE_DRIVER: driver === "node:sqlite" ? driver : join(modules, driver),
        NODE_NO_WARNINGS: "1",
        NO_COLOR: "1",
      },
    });
  },
  300_000,
);

test("the handles of both drivers have the type that the store takes", async () => {
  const directory = scratchDirectory();
  writeFileSync(
    join(directory, "program.mts"),
    `import { DatabaseSync } from "node:sqlite";
     import Database from "better-sqlite3";
     import { sqliteStore } from "steadyloop/sqlite";
     sqliteStore(new DatabaseSync("a.db"));
     sqliteStore(new Database("b.db"));
     // @ts-expect-error
     sqliteStore("c.db");`,
  );
  const compilerOptions = {
    ...{ strict: true, module: "nodenext", noEmit: true, skipLibCheck: true },
    ...{ typeRoots: [join(modules, "@types")], types: ["node"] },
    paths: {
      "better-sqlite3": [join(modules, "@types/better-sqlite3/index.d.ts")],
      "steadyloop/sqlite": [inProject("dist/stores/sqlite/index.d.ts")],
    },
  };
  writeFileSync(join(directory, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  await runProgram({
    command: process.execPath,
    args: [inProject("node_modules/typescript/bin/tsc"), "-p", directory],
  });
});

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { inspectorPage } from "./scripts/inspector-page.mjs";

const manifest = JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8"));

function toSource(specifier: string, built: string) {
  const source = built.replace("./dist/", "./src/").replace(/\.js$/, ".ts");
  return { find: new RegExp(`^${specifier}$`), replacement: fileURLToPath(new URL(source, import.meta.url)) };
}

/** Tests import the package by its public names, and get the source behind them. */
export const alias = [
  ...Object.entries<{ default?: string }>(manifest.exports).flatMap(([path, target]) =>
    target.default ? [toSource(`steadyloop${path.slice(1)}`, target.default)] : [],
  ),
  ...Object.entries<{ node: string }>(manifest.imports).map(([name, target]) => toSource(name, target.node)),
];

/** They need no server, but sweep many cases or start many processes, so they run with the integration tests. */
export const sweeps = [
  "test/{api,api-breaks}.test.ts",
  "test/cli/{command,setup}.test.ts",
  "test/conformance/handover.test.ts",
  "test/context/random-*.test.ts",
  "test/durability/write-order.test.ts",
  "test/fuzz/every-byte.test.ts",
  "test/inspector/sweeps.test.ts",
  "test/loop/{exhaustive,flat-cost,process,races}.test.ts",
  "test/machine/damaged-snapshots.test.ts",
  "test/providers/{limits,printed,printed-families}.test.ts",
  "test/stores/{damaged-files,file-pages,real-processes}.test.ts",
  "test/testing/crash/sweeps.test.ts",
];

export default defineConfig({
  plugins: [inspectorPage],
  resolve: { alias },
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/integration/**", ...sweeps],
    setupFiles: ["test/support/clear-environment.ts"],
    testTimeout: 60_000,
    // Loading the library once for each worker, and not for each file, saves much of the run.
    isolate: false,
    maxWorkers: "100%",
  },
});

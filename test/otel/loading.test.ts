import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "rolldown";
import { expect, it, onTestFinished } from "vitest";
import { importPeer } from "../../src/core/optional-peer.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const PROGRAM = 'console.log(typeof require("steadyloop/otel").otelObserver())';

const runIn = (cwd: string) => spawnSync(process.execPath, ["--eval", PROGRAM], { cwd, env: {}, encoding: "utf8" });

it("loads through require()", () => {
  expect(runIn(root)).toMatchObject({ status: 0, stdout: "function\n" });
});

it("names the install command if the API is missing", () => {
  const bare = mkdtempSync(join(tmpdir(), "steadyloop-otel-"));
  onTestFinished(() => rmSync(bare, { recursive: true, force: true }));
  for (const name of ["package.json", "dist"]) cpSync(join(root, name), join(bare, name), { recursive: true });
  expect(runIn(bare).stderr).toContain("which is not installed. Run: npm install @opentelemetry/api");
});

it.each(["esm", "cjs"] as const)("loads in a one-file bundle (%s) with no packages beside it", async (format) => {
  const cwd = mkdtempSync(join(tmpdir(), "steadyloop-otel-"));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  const file = join(cwd, format === "esm" ? "bundle.mjs" : "bundle.cjs");
  await build({ input: join(root, "dist/bridges/otel/index.js"), platform: "node", output: { file, format } });
  const program = `import(process.argv[1]).then((bundle) => console.log(typeof bundle.otelObserver()))`;
  const ran = spawnSync(process.execPath, ["--eval", program, pathToFileURL(file).href], {
    cwd,
    env: {},
    encoding: "utf8",
  });
  expect(ran).toMatchObject({ status: 0, stdout: "function\n" });
});

it.each([
  [Object.assign(new Error("Cannot find package"), { code: "ERR_MODULE_NOT_FOUND" }), "in the bundle's folder"],
  [new Error('Dynamic require of "child_process" is not supported'), "--external:peer"],
  [new Error("Unexpected token"), "Run: npm install peer"],
])("gives the remedy for a package that fails with %s", async (cause, remedy) => {
  await expect(importPeer("peer", "A feature", () => Promise.reject(cause))).rejects.toThrow(remedy);
});

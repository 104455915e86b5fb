import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";

const root = fileURLToPath(new URL("../..", import.meta.url));

test.for(["guardrails", "handoffs"])("each program in docs/%s.md prints what its last comments say", async (page) => {
  const directory = mkdtempSync(join(root, "test/.docs-"));
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => {
    log.mockRestore();
    rmSync(directory, { recursive: true });
  });
  const programs = [...readFileSync(join(root, "docs", `${page}.md`), "utf8").matchAll(/^```ts\n(.*?)^```$/gms)];
  expect(programs).toHaveLength(2);
  for (const [index, [, code = ""]] of programs.entries()) {
    const file = join(directory, `${index}.ts`);
    writeFileSync(file, code);
    log.mockClear();
    await import(file);
    const promised = Array.from(code.matchAll(/^\/\/ (.*)$/gm), ([, line]) => line);
    expect(log.mock.calls.map((words) => words.join(" "))).toEqual(promised);
  }
});

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { copyPackage } from "./package-copy.js";

test("the loop does not compile until it handles a new step or a new outcome", () => {
  const copy = copyPackage();
  onTestFinished(copy.remove);
  for (const [file, union] of [
    ["steps.ts", "Step"],
    ["feeds.ts", "Outcome"],
  ] as const) {
    const path = join(copy.path, "src/machine", file);
    const head = `export type ${union} =`;
    writeFileSync(path, readFileSync(path, "utf8").replace(head, `${head} | { readonly type: "new${union}" }`));
  }
  const complaints = copy.compile("--noEmit");
  expect(complaints).toMatch(/^src\/loop\/.*"newStep".*'never'/m);
  expect(complaints).toMatch(/^src\/views\/.*"newOutcome".*'never'/m);
});

import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const root = fileURLToPath(new URL("..", import.meta.url));
const pages = [
  "README.md",
  "CONTRIBUTING.md",
  "examples/README.md",
  ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`),
]
  .filter((path) => path.endsWith(".md"))
  .map((path) => ({ path, text: readFileSync(join(root, path), "utf8") }));

test("the manual's programs type-check against the built package", () => {
  // Inside the package, so that "steadyloop" resolves to it by name.
  const directory = mkdtempSync(join(root, "test/.docs-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const files = pages.flatMap(({ path, text }) =>
    Array.from(text.matchAll(/^```ts\n(.*?)^```$/gms), ([, code], index) => {
      const file = `${path.replace(/\W/g, "-")}-${index + 1}.ts`;
      writeFileSync(join(directory, file), `${code}\nexport {};\n`);
      return file;
    }),
  );
  expect(files.length).toBeGreaterThan(20);
  const lib = ["es2023", "esnext.disposable"];
  const compilerOptions = { strict: true, module: "nodenext", lib, types: ["node"], noEmit: true, skipLibCheck: true };
  writeFileSync(join(directory, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  const compiler = join(root, "node_modules/typescript/bin/tsc");
  const { stdout, stderr } = spawnSync(process.execPath, [compiler, "--project", directory], { encoding: "utf8" });
  expect(stdout + stderr).toBe("");
});

test("each link leads to a file and a heading, and the README lists each page", () => {
  const anchorsOf = (text: string) =>
    Array.from(text.matchAll(/^#+ (.*)$/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap(({ path, text }) =>
    Array.from(text.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g))
      .filter(([, file, anchor]) => {
        const target = join(root, file ? join(dirname(path), file) : path);
        return !existsSync(target) || (anchor && !anchorsOf(readFileSync(target, "utf8")).includes(anchor));
      })
      .map(([link]) => `${path}: ${link}`),
  );
  expect(broken).toEqual([]);
  expect(pages.slice(1).flatMap(({ path }) => (pages[0].text.includes(`](${path})`) ? [] : [path]))).toEqual([]);
});

// Compiles src/ to dist/, then joins the library's modules into a few files: Node takes longer to find and link a
// module than to run it. A type error fails the build.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { isAbsolute, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { rolldown } from "rolldown";
import { inlinePackage } from "./inline-package.mjs";
import { inspectorPage } from "./inspector-page.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");
rmSync(dist, { recursive: true, force: true });

// Standard output is left to whatever runs next: the agent's answer, or `npm pack --json`.
const compiler = join(root, "node_modules/typescript/bin/tsc");
for (const project of [".", "src/inspector/page"]) {
  const { status } = spawnSync(process.execPath, [compiler, "-p", project], { cwd: root, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

await inlinePackage("yaml", join(dist, "toolkits/skills/yaml.cjs"));
await inlinePackage("diff", join(dist, "cli/view/diff.js"));
await inlinePackage("marked", join(dist, "cli/view/markdown.js"));

const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const entries = [...Object.values(manifest.exports), ...Object.values(manifest.imports)]
  .flatMap((target) => (typeof target === "string" ? [] : Object.values(target)))
  .filter((path) => path.endsWith(".js"));

const bundle = await rolldown({
  input: Object.fromEntries(entries.map((path) => [path.slice("./dist/".length, -".js".length), join(root, path)])),
  // A CommonJS file stays as it is, so that a user's bundler still sees its `require`.
  external: (id) => (!id.startsWith(".") && !isAbsolute(id)) || id.endsWith(".cjs"),
  platform: "neutral",
  plugins: [inspectorPage],
  preserveEntrySignatures: "strict",
});
const { output } = await bundle.write({
  dir: dist,
  chunkFileNames: "shared/[name]-[hash].js",
  codeSplitting: {
    groups: [
      { name: "core", priority: 2, test: /[\\/]dist[\\/]core[\\/]/ },
      { name: "loop", priority: 1, test: /[\\/]dist[\\/]index\.js$/ },
      { name: "wire", test: /[\\/]dist[\\/]providers[\\/](?!.*\.(node|web)\.js$)/, minShareCount: 2 },
    ],
  },
  minifyInternalExports: false,
  comments: { jsdoc: false },
});

// Declarations stay if an entry point's lead to them. The loop also visits those that it adds.
const declared = new Set(entries.map((path) => join(root, path.replace(/\.js$/, ".d.ts"))));
for (const file of declared)
  for (const [, path] of readFileSync(file, "utf8").matchAll(/(?:from |import[ (])"(\.[^"]*)\.js"/g))
    declared.add(join(file, "..", `${path}.d.ts`));

// The command line stays as it was compiled. It imports entry points only, and those keep their paths.
const kept = new Set(output.map(({ fileName }) => join(fileName)));
for (const file of readdirSync(dist, { recursive: true, encoding: "utf8" })) {
  const isUnusedCode = file.endsWith(".js") && !file.startsWith(`cli${sep}`) && !kept.has(file);
  if (isUnusedCode || (file.endsWith(".d.ts") && !declared.has(join(dist, file)))) rmSync(join(dist, file));
}

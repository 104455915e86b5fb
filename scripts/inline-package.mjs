// Puts what we use of a package into the one file that uses it. Installed whole, these take ten times the space.
import { readFileSync, writeFileSync } from "node:fs";
import { rolldown } from "rolldown";

/** @param {string} name @param {string} file */
export async function inlinePackage(name, file) {
  const bundle = await rolldown({
    input: file,
    external: (id, importer, isResolved) => !isResolved && importer === file && id !== name,
    makeAbsoluteExternalsRelative: false,
    // A build for browsers requires none of Node's modules, so it also runs inside a user's bundle.
    platform: "browser",
  });
  const format = file.endsWith(".cjs") ? "cjs" : "esm";
  const { output } = await bundle.generate({ format, minify: true, codeSplitting: false });
  await bundle.close();
  const licence = readFileSync(new URL(`../node_modules/${name}/LICENSE`, import.meta.url), "utf8");
  writeFileSync(file, `/*! This file includes ${name}.\n\n${licence.replaceAll("*/", "* /")}*/\n${output[0].code}`);
}

// Puts the parser of the package yaml into the one file that uses it. Installed, that package takes ten times the space.
import { readFileSync, writeFileSync } from "node:fs";
import { rolldown } from "rolldown";

/** @param {string} file */
export async function inlineYaml(file) {
  // Its build for browsers requires none of Node's modules, so it also runs inside a user's bundle.
  const bundle = await rolldown({ input: file, platform: "browser" });
  const { output } = await bundle.generate({ format: "cjs", minify: true });
  await bundle.close();
  const licence = readFileSync(new URL("../node_modules/yaml/LICENSE", import.meta.url));
  writeFileSync(file, `/*! This file includes yaml.\n\n${licence}*/\n${output[0].code}`);
}

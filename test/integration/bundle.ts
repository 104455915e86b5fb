import { fileURLToPath } from "node:url";
import { build } from "rolldown";

/** The program counts as a file of this package, so the package's own name leads it to the built files. */
export async function bundle(program: string) {
  const input = fileURLToPath(new URL("in-browser.js", import.meta.url));
  const warnings: string[] = [];
  const { output } = await build({
    input,
    platform: "browser",
    write: false,
    output: { codeSplitting: false },
    onwarn: ({ message }) => void warnings.push(message),
    plugins: [
      { name: "entry", resolveId: (id) => (id === input ? id : null), load: (id) => (id === input ? program : null) },
    ],
  });
  return { ...output[0], warnings };
}

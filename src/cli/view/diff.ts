const CONTEXT_LINES = 3;
/** After this long, the file is shown as replaced whole: longer, and just as true. */
const TIMEOUT_MS = 1_000;

/** The lines of a unified diff, without file names. No change is left out. */
export async function unifiedDiff(before: string, after: string): Promise<string[]> {
  const { structuredPatch } = await import("diff");
  const patch = structuredPatch("", "", before, after, "", "", { context: CONTEXT_LINES, timeout: TIMEOUT_MS });
  if (!patch) return ["@@ line 1 @@", ...marked("-", before), ...marked("+", after)];
  return patch.hunks.flatMap(({ oldStart, lines }) => [`@@ line ${oldStart} @@`, ...lines]);
}

function marked(mark: string, text: string): string[] {
  const lines = text.split("\n").map((line) => mark + line);
  return lines.at(-1) === mark ? lines.slice(0, -1) : [...lines, "\\ No newline at end of file"];
}

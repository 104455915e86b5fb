// Compares the built package's public types with api/steadyloop.api.md, or with --write brings that file up to date.
// Either way it fails if that report has lost anything that the report of the release has.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { breaksBetween } from "./api-breaks.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const write = process.argv.includes("--write");
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

// One namespace for each entry point, so that a type which several of them use stands once.
const scratch = mkdtempSync(join(root, "test/.api-"));
const entry = join(scratch, "entry.d.ts");
const lines = Object.entries(manifest.exports).flatMap(([path, target]) =>
  target.default
    ? `export * as ${`steadyloop${path.slice(1)}`.replace(/\W/g, "_")} from "${target.default.replace("./", "../../")}";`
    : [],
);
writeFileSync(entry, lines.join("\n"));

const compilerOptions = { strict: true, module: "nodenext", lib: ["esnext"], types: ["node"], skipLibCheck: true };
const config = ExtractorConfig.prepare({
  configObjectFullPath: undefined,
  packageJsonFullPath: join(root, "package.json"),
  configObject: {
    projectFolder: root,
    mainEntryPointFilePath: entry,
    newlineKind: "lf",
    compiler: { overrideTsconfig: { compilerOptions, files: [entry] } },
    apiReport: {
      enabled: true,
      reportFolder: join(root, "api"),
      reportTempFolder: scratch,
      includeForgottenExports: true,
    },
    messages: {
      compilerMessageReporting: { default: { logLevel: "error" } },
      extractorMessageReporting: { default: { logLevel: "none" } },
      tsdocMessageReporting: { default: { logLevel: "none" } },
    },
  },
});

try {
  const { errorCount, apiReportChanged } = Extractor.invoke(config, {
    localBuild: write,
    printApiReportDiff: !write,
    messageCallback(message) {
      message.handled = message.logLevel !== "error" && message.messageId !== "console-api-report-diff";
    },
  });
  const outdated = apiReportChanged && !write;
  if (outdated) console.error("The public API has changed. If no program breaks by that, run: npm run api");
  const reportOf = (name) => readFileSync(join(root, `api/${name}.api.md`), "utf8");
  const breaks = breaksBetween(reportOf("release-0.1.0"), reportOf("steadyloop"));
  if (breaks.length > 0) console.error(`Programs written against the release would break:\n  ${breaks.join("\n  ")}`);
  process.exitCode = errorCount > 0 || outdated || breaks.length > 0 ? 1 : 0;
} finally {
  rmSync(scratch, { recursive: true });
}

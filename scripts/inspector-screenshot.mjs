// Takes the README's picture of the inspector's sample: npm run build && node scripts/inspector-screenshot.mjs [CHROMIUM]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const root = fileURLToPath(new URL("..", import.meta.url));
const browser = await chromium.launch({
  executablePath: process.argv[2] ?? "/usr/bin/chromium",
  args: ["--disable-lcd-text"],
});
const store = mkdtempSync(join(tmpdir(), "steadyloop-screenshot-"));
const server = spawn(process.execPath, [join(root, "dist/cli/main.js"), "inspect", "--store", store]);
try {
  const address = String((await once(server.stdout, "data"))[0]).trim();
  const page = await browser.newPage({ viewport: { width: 1200, height: 750 }, locale: "en-GB", timezoneId: "UTC" });
  await page.goto(`${address}#sample=1&session=sample&turn=12&tab=changes`);
  for (const part of ["ins", ".plot svg", ".summary .alarm"]) await page.waitForSelector(part);
  await page
    .locator("li.run")
    .last()
    .evaluate((row) => row.parentElement.scrollTo(0, row.offsetTop + 1));
  await page.screenshot({ path: join(root, "docs/inspector.png") });
} finally {
  server.kill();
  await browser.close();
  rmSync(store, { recursive: true });
}

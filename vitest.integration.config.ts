import { defineConfig } from "vitest/config";
import { inspectorPage } from "./scripts/inspector-page.mjs";
import { alias, sweeps } from "./vitest.config.js";

/** Model servers that run side by side starve each other. `browser` installs Chromium, which two files cannot do at once. */
const alone = "test/integration/{anthropic,browser,conformance,context,estimate,llama,local,ollama,prompted}.test.ts";

export default defineConfig({
  plugins: [inspectorPage],
  resolve: { alias },
  test: {
    setupFiles: ["test/support/clear-environment.ts"],
    testTimeout: 180_000,
    // A suite's first run installs its servers and downloads its model.
    hookTimeout: 900_000,
    projects: [
      { extends: true, test: { name: "alone", include: [alone], maxWorkers: 1, sequence: { groupOrder: 1 } } },
      {
        extends: true,
        test: {
          name: "together",
          include: ["test/integration/**/*.test.ts", ...sweeps],
          exclude: [alone],
          maxWorkers: 2,
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});

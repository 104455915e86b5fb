import { defineConfig } from "vitest/config";
import { inspectorPage } from "./scripts/inspector-page.mjs";
import { alias, sweeps } from "./vitest.config.js";

export default defineConfig({
  plugins: [inspectorPage],
  resolve: { alias },
  test: {
    include: ["test/integration/**/*.test.ts", ...sweeps],
    setupFiles: ["test/support/clear-environment.ts"],
    // Model servers that run side by side starve each other.
    fileParallelism: false,
    testTimeout: 120_000,
    // A suite's first run installs its servers and downloads its model.
    hookTimeout: 900_000,
  },
});

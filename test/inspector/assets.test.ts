import { expect, it } from "vitest";
import { script, style } from "../../src/inspector/assets.js";

it("builds the page into under 300 KB, with Preact's licence", () => {
  expect(Buffer.byteLength(script + style)).toBeLessThan(300_000);
  expect(script).toMatch(/^\/\*! This file includes Preact\.\s+The MIT License/);
  expect(style).toContain("color-scheme");
});

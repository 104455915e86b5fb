import { expect, it } from "vitest";
import { script, style } from "../../src/inspector/assets.js";

it("builds the page into under 300 KB, with the licences of what it includes", () => {
  expect(Buffer.byteLength(script + style)).toBeLessThan(300_000);
  expect(script).toMatch(/This file includes preact\.\s+The MIT License/);
  expect(script).toMatch(/This file includes diff\.\s+BSD 3-Clause/);
  expect(style).toContain("color-scheme");
});

const DIGITS = "-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
export const DIGEST_CHARS = 8;

/** A 48-bit fingerprint, for telling texts apart and not for security. It is stored, so it must never change. */
export function digest(text: string): string {
  let [left, right] = [0x6a09e667, 0x3c6ef372];
  for (let index = 0; index < text.length; index++) {
    left = Math.imul(left ^ text.charCodeAt(index), 0x9e3779b1);
    left ^= left >>> 15;
    right = Math.imul(right + left, 0x85ebca6b);
    right ^= right >>> 13;
  }
  left = Math.imul(left ^ right, 0xc2b2ae35);
  let digits = "";
  for (let shift = 8; shift < 32; shift += 6)
    digits += `${DIGITS[(left >>> shift) & 63]}${DIGITS[(right >>> shift) & 63]}`;
  return digits;
}

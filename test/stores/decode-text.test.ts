import { encode } from "iconv-lite";
import { decodeText } from "steadyloop/node";
import { expect, it } from "vitest";

const source = (comment: string) =>
  `${"export function add(first, second) {\n  return first + second; // the sum of the two\n}\n".repeat(20)}// ${comment}\n`;

it.each([
  ["windows-1251", "Эта функция складывает два числа и возвращает результат"],
  ["gbk", "这个函数把两个数字相加并返回结果，请不要修改它"],
  ["shift_jis", "この関数は二つの数を足して、その結果を表示します"],
  ["euc-kr", "이 함수는 두 숫자를 더하고 그 결과를 반환합니다"],
  ["windows-1252", "Copyright © 2020 François Müller. It’s “free”."],
  ["utf-16le", "with no mark, “é”"],
  ["utf-16be", "with no mark, “é”"],
])("reads source code with a comment in %s", async (encoding, comment) => {
  expect(await decodeText(encode(source(comment), encoding))).toBe(source(comment));
});

it.each(["utf-8", "utf-16le", "utf-16be"])("drops the mark of %s, and ends lines with LF", async (encoding) => {
  expect(await decodeText(encode("\ufeff一一 “é”\r\nb\rc", encoding))).toBe("一一 “é”\nb\nc");
});

it("reads UTF-8 that has a stray byte, or is cut short, as UTF-8", async () => {
  const text = "Le déjeuner est prêt à côté de la fenêtre.\n".repeat(5);
  expect(await decodeText(Buffer.concat([Buffer.from(text), Buffer.of(0xff)]))).toBe(`${text}\ufffd`);
  expect(await decodeText(Buffer.from(`${text}é`).subarray(0, -1))).toBe(`${text}\ufffd`);
});

it.each([
  ["// café — “ok”\n", "// \xa9 2020\n"],
  ["\ufffd\n", "\xe9"],
  ["\ufeff", "\xe9 \xe8"],
])("reads %j in UTF-8 as that, beside a few stray bytes", async (text, stray) => {
  const bytes = Buffer.concat([Buffer.from(text), Buffer.from(stray, "latin1")]);
  expect(await decodeText(bytes)).toBe(new TextDecoder().decode(bytes));
});

it.each([
  ["windows-1252", "où êtes-vous ? très bientôt\n".repeat(30)],
  ["windows-1252", "© 2020 Acme"],
  ["windows-1252", "½ cup"],
  ["windows-1252", `${"°".repeat(60)}\n10×11`],
  ["utf-16le", "Да и он не был там, но мы их не ждём"],
  [
    "windows-1250",
    "Nie można otworzyć pliku, ponieważ ścieżka jest zbyt długa. Sprawdź, czy urządzenie zostało podłączone, i spróbuj później. Jeśli błąd się powtórzy, wyłącz usługę, usuń zawartość pamięci podręcznej i wyślij zgłoszenie. Połączenie zostało przerwane, więc żądanie nie może być obsłużone.",
  ],
])("tells Western text from what looks like it: %s, %#", async (encoding, text) => {
  expect(await decodeText(encode(text, encoding))).toBe(text);
});

it("reads no bytes as no text, and one accent as Windows-1252", async () => {
  expect(await decodeText(new Uint8Array())).toBe("");
  expect(await decodeText(Buffer.from("café", "latin1"))).toBe("café");
});

it.each(["año\n", "Größe: 5 µm\n", "café\n"])("%j in Windows-1252, too short to name, reads as that", async (text) => {
  expect(await decodeText(Buffer.from(text, "latin1"))).toBe(text);
});

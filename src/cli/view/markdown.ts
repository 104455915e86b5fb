import { Marked, type MarkedToken, type Token, type Tokens } from "marked";
import { printable } from "../terminal/escapes.js";
import type { Color, Paint } from "../terminal/output.js";
import { padded, widthOf } from "../terminal/width.js";

const off = (): undefined => undefined;
/** HTML and the definitions of links would be hidden on a page. Here they are text like any other. */
const parser = new Marked({ tokenizer: { html: off, tag: off, def: off } });
/** The parser takes quadratic time over some paragraphs. */
const MAX_INLINE_CHARS = 10_000;
/** Stands for a space at which no row may end. Printable text never has one. */
const TIE = "\0";
const MIN_COLUMNS = 8;

/** Text that the parser cannot take, such as quotes thousands deep, is one block of plain text. */
export function blocksOf(source: string): Token[] {
  try {
    return new parser.Lexer(parser.defaults).blockTokens(source, []);
  } catch {
    return [{ type: "plain", raw: source }];
  }
}

/** Prose is wrapped at spaces. Code and addresses are never broken, so a line may be wider than `columns`. */
export function markdownLines(text: string, columns: number, paint: Paint): string[] {
  return blockLines(blocksOf(printable(text).trimEnd()), columns, paint);
}

/** Blocks are set apart by a blank line where the source has one. */
export function blockLines(blocks: readonly Token[], columns: number, paint: Paint): string[] {
  const lines: string[] = [];
  for (const [index, block] of blocks.entries()) {
    if (block.type !== "space") for (const line of linesOf(block as MarkedToken, columns, paint)) lines.push(line);
    const tail = (block.type === "space" ? (blocks[index - 1]?.raw ?? "") : "") + block.raw;
    if (endsBlank(tail) && lines.length > 0 && lines.at(-1) !== "") lines.push("");
  }
  return lines;
}

const endsBlank = (raw: string): boolean => /\n[ \t]*\n/.test(raw.slice(raw.trimEnd().length));
const rawLines = (raw: string): string[] => raw.trimEnd().replaceAll("\t", "    ").split("\n");

function linesOf(block: MarkedToken, columns: number, paint: Paint): string[] {
  // This also bounds how deep lists and quotes are followed.
  if (columns < MIN_COLUMNS) return rawLines(block.raw);
  switch (block.type) {
    case "paragraph":
    case "text":
      return filled(inline(block.text, paint), columns);
    case "heading":
      return filled(hasColor(paint) ? inline(block.text, paint, ["bold"]) : block.raw.trim(), columns);
    case "code":
      return rawLines(block.raw).map((line) => (/^ {0,3}(```|~~~)/.test(line) ? paint("dim", line) : line));
    case "checkbox":
      return [];
    case "hr":
      return [paint("dim", "─".repeat(Math.min(columns, 40)))];
    case "blockquote":
      return blockLines(block.tokens, columns - 2, paint).map((line) => `${paint("dim", "▎")} ${line}`);
    case "list":
      return block.items.flatMap((item) => {
        const marker = `${block.ordered ? /\d+./.exec(item.raw)?.[0] : "•"} `;
        const lines = blockLines(item.tokens, columns - marker.length, paint);
        const [first = "", ...rest] = lines.at(-1) === "" ? lines.slice(0, -1) : lines;
        // In a loose list, the parser leaves the box in the text.
        const box = item.tokens.find(({ type }) => type === "checkbox")?.raw ?? "";
        const indented = rest.map((line) => line && " ".repeat(marker.length) + line);
        return [marker + box + first, ...indented, ...(endsBlank(item.raw) ? [""] : [])];
      });
    case "table":
      return tableLines(block, columns, paint);
    default:
      return rawLines(block.raw);
  }
}

/** A table that is too wide becomes a list of records. */
function tableLines({ header, rows, align, raw }: Tokens.Table, columns: number, paint: Paint): string[] {
  // The parser drops the cells that a row has too many.
  const cellsIn = (line: string): number => line.replace(/^\s*\||\|\s*$|\\\|/g, "").split("|").length;
  if (rawLines(raw).some((line) => cellsIn(line) > header.length)) return rawLines(raw);

  const names = header.map(({ text }) => inline(text, paint, ["bold"]));
  const body = rows.map((row) => row.map(({ text }) => inline(text, paint)));
  const widths = names.map((name, at) =>
    body.reduce((most, row) => Math.max(most, widthOf(untied(row[at] ?? ""))), widthOf(untied(name))),
  );
  if (body.length > 0 && widths.reduce((sum, width) => sum + width + 3, -3) > columns) {
    const record = (row: string[]): string[] => row.flatMap((cell, at) => filled(`${names[at]}: ${cell}`, columns));
    return body.flatMap((row, index) => [...(index > 0 ? [""] : []), ...record(row)]);
  }
  const line = (row: string[]): string =>
    row
      .map(untied)
      .map((cell, at) => {
        const width = widths[at] as number;
        return align[at] === "right" ? " ".repeat(width - widthOf(cell)) + cell : padded(cell, width);
      })
      .join(paint("dim", " │ "))
      .trimEnd();
  return [line(names), paint("dim", widths.map((width) => "─".repeat(width)).join("─┼─")), ...body.map(line)];
}

const hasColor = (paint: Paint): boolean => paint("bold", " ") !== " ";
const untied = (text: string): string => text.replaceAll(TIE, " ");

function inline(source: string, paint: Paint, colors: readonly Color[] = []): string {
  // Each word is painted by itself, so that no colour runs on into the next row's margin.
  const painted = (text: string, all: readonly Color[]): string =>
    text.replace(/[^ \n]+/g, (word) => all.reduce((inner, color) => paint(color, inner), word));
  const spans = (tokens: readonly Token[], all: readonly Color[]): string =>
    tokens.map((token) => span(token as MarkedToken, all)).join("");
  const span = (token: MarkedToken, all: readonly Color[]): string => {
    switch (token.type) {
      case "strong":
      case "em":
        // Without colour the marks are the emphasis. And __init__.py is a name.
        if (!hasColor(paint) || token.raw.startsWith("__")) return painted(token.raw, all);
        return spans(token.tokens, [...all, token.type === "em" ? "italic" : "bold"]);
      case "codespan":
        return painted((hasColor(paint) ? token.text : token.raw).replaceAll(" ", TIE), [...all, "cyan"]);
      case "link":
      case "image": {
        if (!/^!?\[/.test(token.raw)) return painted(token.raw, all);
        const address = painted(`(${printable(token.href).replaceAll(" ", TIE)})`, [...all, "dim"]);
        return `${spans(token.tokens, all)} ${address}`;
      }
      case "escape":
        return painted(token.text, all);
      case "br":
        return "\n";
      default:
        return painted(token.raw, all);
    }
  };
  const text = source.trimEnd().replaceAll("\t", "    ");
  if (text.length > MAX_INLINE_CHARS) return painted(text, colors);
  try {
    return spans(parser.Lexer.lexInline(text, parser.defaults), colors);
  } catch {
    return painted(text, colors);
  }
}

/** Rows of whole words. The source's own line breaks stay. */
function filled(text: string, columns: number): string[] {
  return text.split("\n").flatMap((line) => {
    const rows: string[] = [];
    let used = Number.POSITIVE_INFINITY;
    for (const word of line.split(" ").map(untied)) {
      const width = widthOf(word);
      used += 1 + width;
      if (used <= columns) rows[rows.length - 1] += ` ${word}`;
      else {
        rows.push(word);
        used = width;
      }
    }
    return rows;
  });
}

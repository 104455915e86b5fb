// Client CPU time as bars, one panel for each workload that has peers.
import { describeMishap, formatNumber } from "./wording.mjs";

const MARGIN = 20;
const HEADER = 74;
const PANEL_WIDTH = 430;
const NAME_WIDTH = 96;
const BAR_WIDTH = 240;
const ROW_HEIGHT = 20;
/** Room for a panel's title and the gap under its last bar. */
const PANEL_PADDING = 44;
const MISHAP_CHARS = 52;
const INK = "#1f2328";
const FAINT_INK = "#59636e";
const FILLS = { subject: "#0969da", part: "#80b4f2", baseline: "#c8d1da", peer: "#818b98" };

/** @param {string} raw */
const escapeXml = (raw) => raw.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);

/** @type {(x: number, y: number, content: string, attributes?: string) => string} */
const text = (x, y, content, attributes = "") => `<text x="${x}" y="${y}"${attributes}>${escapeXml(content)}</text>`;

/** @param {{ machine: { node: string, cores: number, cpu: string }, results: import("./table.mjs").Result[] }} record */
export function drawChart({ machine, results }) {
  const panels = results.filter(({ rows }) => rows.some(({ role }) => role === "peer"));
  const panelHeight = Math.max(...panels.map(({ rows }) => rows.length)) * ROW_HEIGHT + PANEL_PADDING;
  const [width, height] = [MARGIN * 2 + PANEL_WIDTH * 2, HEADER + Math.ceil(panels.length / 2) * panelHeight];
  const title = "Client CPU time: shorter is better";
  const note = `Medians on Node ${machine.node}, ${machine.cores} cores of ${machine.cpu}. Each panel has its own linear scale.`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="${INK}">`,
    `<title>${title}</title>`,
    // Its own background keeps it legible on a dark page.
    `<rect width="${width}" height="${height}" fill="#ffffff"/>`,
    text(MARGIN, 30, title, ' font-size="17" font-weight="bold"'),
    text(MARGIN, 50, note, ` fill="${FAINT_INK}"`),
    ...panels.flatMap((result, index) => [
      `<g transform="translate(${MARGIN + (index % 2) * PANEL_WIDTH} ${HEADER + (index >> 1) * panelHeight})">`,
      ...drawPanel(result),
      "</g>",
    ]),
    "</svg>",
  ].join("\n");
}

/** @param {import("./table.mjs").Result} result */
function drawPanel({ title, script, rows }) {
  const finished = rows.filter(({ status }) => status === "ok").toSorted((a, b) => a.figures.cpuMs - b.figures.cpuMs);
  const longestMs = finished.at(-1)?.figures.cpuMs;
  const lines = [...finished, ...rows.filter(({ status }) => status !== "ok")].flatMap((row, index) => {
    const baseline = 34 + index * ROW_HEIGHT;
    const weight = row.role === "subject" ? ' font-weight="bold"' : "";
    const name = text(NAME_WIDTH - 8, baseline, row.contender, ` text-anchor="end"${weight}`);
    if (row.status !== "ok") {
      const mishap = describeMishap(row, script).slice(0, MISHAP_CHARS);
      return [name, text(NAME_WIDTH, baseline, mishap, ` fill="${FAINT_INK}" font-style="italic"`)];
    }
    const { cpuMs } = row.figures;
    const length = Math.max(1, Math.round((cpuMs / longestMs) * BAR_WIDTH));
    const label = cpuMs < 1_000 ? `${formatNumber(cpuMs)} ms` : `${formatNumber(cpuMs / 1_000)} s`;
    return [
      name,
      `<rect x="${NAME_WIDTH}" y="${baseline - 11}" width="${length}" height="14" fill="${FILLS[row.role]}"/>`,
      text(NAME_WIDTH + length + 6, baseline, label, weight),
    ];
  });
  return [text(0, 12, title, ' font-size="13" font-weight="bold"'), ...lines];
}

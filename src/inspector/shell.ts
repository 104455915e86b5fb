// The page's three files. Their addresses are queries on its own, so it works under any path.
import { script, style } from "./assets.js";

const HTML = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>steadyloop inspector</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="?asset=style">
<script type="module" src="?asset=script"></script>
</head>
<body></body>
</html>
`;

/** Only the page's own script and style may load, and images that a session holds as bytes. */
export const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

export function fileNamed(asset: string | null): Response | undefined {
  const send = (body: string, type: string) =>
    new Response(body, { headers: { "content-type": `${type}; charset=utf-8` } });
  if (asset === null) return send(HTML, "text/html");
  if (asset === "script") return send(script, "text/javascript");
  return asset === "style" ? send(style, "text/css") : undefined;
}

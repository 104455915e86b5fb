import { stripVTControlCharacters } from "node:util";
import type { Transport } from "@modelcontextprotocol/client";
import { BoundedText } from "../processes/bounded-text.js";
import type { McpStdioConfig } from "./config.js";
import type { Link } from "./link.js";
import { reasonOf, sentence } from "./reasons.js";
import type { Sdk } from "./sdk.js";
import { GroupTransport, MAX_MESSAGE_BYTES } from "./stdio-transport.js";

const STDERR_CHARS = 2_000;

/** Standard error never reaches the terminal. Its end is kept, since that is where a server says why it died. */
export function stdioLink(sdk: Sdk, config: McpStdioConfig): Link {
  const stderr = new BoundedText(0, STDERR_CHARS);
  const onStderr = (text: string): void => stderr.append(text);
  const transport =
    process.platform === "win32" ? windowsTransport(sdk, config, onStderr) : new GroupTransport(sdk, config, onStderr);
  return {
    transport,
    explain(error) {
      const why = (transport instanceof GroupTransport && transport.ending) || sentence(reasonOf(error));
      const said = stripVTControlCharacters(stderr.toString())
        .replace(/[^\P{Cc}\n\t]/gu, "")
        .trim();
      return said ? `${why} Its standard error ends with:\n${said}` : why;
    },
    close: () => transport.close(),
  };
}

/** Windows has no process groups, and there the official transport knows how to start `npx.cmd`. */
function windowsTransport(sdk: Sdk, config: McpStdioConfig, onStderr: (text: string) => void): Transport {
  const given = Object.entries(config.env ?? {}).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const transport = new sdk.StdioClientTransport({
    command: config.command,
    args: [...(config.args ?? [])],
    cwd: config.cwd,
    env: Object.fromEntries(given),
    stderr: "pipe",
    maxBufferSize: MAX_MESSAGE_BYTES,
  });
  transport.stderr?.on("data", (chunk: Buffer) => onStderr(chunk.toString()));
  return transport;
}

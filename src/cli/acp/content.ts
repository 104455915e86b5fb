// The protocol's content blocks, to and from a message's parts.
import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import type * as acp from "@agentclientprotocol/sdk";
import type { ContentPart } from "../../index.js";
import { decodeText } from "../../node.js";
import { UsageError } from "../exit.js";
import { isWithin } from "../setup/folders.js";
import { printable } from "../terminal/escapes.js";

/** As in the chat, the first part is what was typed, with each mention in its place, and attachments follow. */
export async function partsOf(blocks: readonly acp.ContentBlock[], folder: string): Promise<ContentPart[]> {
  let typed = "";
  const attached: ContentPart[] = [];
  const add = (text: string, gap: string): void => {
    typed += /\S$/.test(typed.slice(-1)) && /^\S/.test(text) ? gap + text : text;
  };
  for (const [place, block] of blocks.entries()) {
    if (block.type === "text") add(block.text, blocks[place - 1]?.type === "text" ? "\n" : " ");
    else if (block.type === "image") attached.push({ type: "image", data: block.data, mediaType: block.mimeType });
    else if (block.type === "resource_link") add(`@${nameOf(block.uri, folder)}`, " ");
    else if (block.type === "resource") {
      const name = nameOf(block.resource.uri, folder);
      add(`@${name}`, " ");
      attached.push(await attachmentOf(block.resource, name));
    } else throw new UsageError(`A prompt cannot hold ${block.type}. Send text, images or files.`);
  }
  if (typed.trim() !== "") return [{ type: "text", text: typed }, ...attached];
  if (attached.length === 0) throw new UsageError("The prompt is empty.");
  return attached;
}

async function attachmentOf(resource: acp.EmbeddedResourceResource, name: string): Promise<ContentPart> {
  const tagged = (text: string): ContentPart => ({
    type: "text",
    text: `\n\n<attachment path=${JSON.stringify(name)}>\n${text.trimEnd()}\n</attachment>`,
  });
  if ("text" in resource) return tagged(resource.text);
  const { blob: data, mimeType } = resource;
  if (mimeType?.startsWith("text/")) return tagged(await decodeText(Buffer.from(data, "base64")));
  if (mimeType?.startsWith("image/")) return { type: "image", data, mediaType: mimeType };
  return { type: "file", data, mediaType: mimeType ?? "application/octet-stream", name };
}

/** A file's path as the file tools take it, with any lines that the editor names after a "#". Nothing is read or fetched. */
function nameOf(uri: string, folder: string): string {
  try {
    const path = fileURLToPath(uri);
    return `${isWithin(folder, path) ? relative(folder, path) || "." : path}${new URL(uri).hash}`;
  } catch {
    return uri;
  }
}

export function blockOf(part: ContentPart): acp.ContentBlock {
  if (part.type === "text") return { type: "text", text: part.text };
  if (part.url !== undefined) return { type: "resource_link", uri: part.url, name: part.type };
  if (part.type === "image") return { type: "image", data: part.data, mimeType: part.mediaType };
  return { type: "text", text: fenced(`${part.name ?? "A file"} (${part.mediaType})`) };
}

/** A tool's text, without the colours and other escapes that only a terminal can show. */
export function outputOf(text: string): acp.ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(printable(text)) } };
}

/** Editors render text as Markdown. No text can end a fence that is longer than any in it. */
export function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text.replace(/\n$/, "")}\n${fence}`;
}

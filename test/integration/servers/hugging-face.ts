import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cachedDirectory } from "./cache.js";

export interface HubModel {
  repository: string;
  /** A commit, so that a later upload cannot change what the tests see. */
  revision: string;
  files: string[];
  /** The texts of files that are written beside those. */
  ownFiles?: Record<string, string>;
}

export function modelLabel({ repository, revision }: HubModel): string {
  return `${repository.replace("/", "--")}-${revision.slice(0, 8)}`;
}

/** Downloads a public model, without a token, and returns the directory that holds its files. */
export function downloadModel(model: HubModel): Promise<string> {
  return cachedDirectory(modelLabel(model), async (directory) => {
    for (const [file, text] of Object.entries(model.ownFiles ?? {})) await writeFile(join(directory, file), text);
    for (const file of model.files) {
      const url = `https://huggingface.co/${model.repository}/resolve/${model.revision}/${file}`;
      await download(url, join(directory, file)).catch((cause) => {
        throw new Error(`Cannot download ${url}. Check that huggingface.co is reachable and try again.`, { cause });
      });
    }
  });
}

async function download(url: string, path: string): Promise<void> {
  const response = await fetch(url);
  if (!response.ok || !response.body) throw new Error(`The server answered ${response.status}.`);
  await writeFile(path, response.body);
}

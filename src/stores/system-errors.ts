import { stat } from "node:fs/promises";

/** For `catch`: these error codes give `undefined`, and any other error is thrown on. */
export function ignoring(...codes: readonly string[]): (error: unknown) => undefined {
  return (error) => {
    if (codes.includes((error as { code?: string } | undefined)?.code ?? "")) return undefined;
    throw error;
  };
}

/** Only a missing file gives false. Any other fault is thrown. */
export async function exists(file: string): Promise<boolean> {
  return (await stat(file).catch(ignoring("ENOENT"))) !== undefined;
}

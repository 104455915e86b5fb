import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Inbox } from "steadyloop";
import { expect, onTestFinished } from "vitest";
import { scratchDirectory } from "../memory/processes.js";

const USER = fileURLToPath(new URL("../fixtures/inbox-user.mjs", import.meta.url));

/** Three processes work at once, and each is killed `lives` times. `storeModule` exports `storeIn(directory)`. */
export async function killInboxUsers(storeModule: string, lives: number): Promise<void> {
  const directory = scratchDirectory();
  const inbox: Inbox = (await import(storeModule)).storeIn(directory).inbox;
  const won: { id: string; text: string }[] = [];

  async function liveAndDie(name: string): Promise<void> {
    const args = ["--no-warnings", USER, directory, storeModule, name];
    const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
    onTestFinished(() => void child.kill("SIGKILL"));
    const closed = once(child, "close");
    let [left, possible] = [randomInt(10, 60), []];
    for await (const line of createInterface(child.stdout)) {
      const { either, id, outcome } = JSON.parse(line);
      possible = either ?? possible;
      if (outcome === "added") won.push({ id, text: `"${name}"` });
      if (--left === 0) setTimeout(() => child.kill("SIGKILL"), randomInt(5));
    }
    expect(await closed).toEqual([null, "SIGKILL"]);
    const own = (await inbox.list("Shared")).filter(({ id }) => id.startsWith(name));
    expect(possible).toContainEqual(own);
    if (own.some(({ parked }) => !parked)) expect(await inbox.due()).toContain("Shared");
  }

  await Promise.all(
    ["a", "b", "c"].map(async (name) => {
      for (let life = 0; life < lives; life++) await liveAndDie(name);
    }),
  );
  const contested = await inbox.list("contested");
  expect(contested.map(({ id }) => id)).toEqual(contested.map((_, index) => String(index)));
  expect(won.length).toBeGreaterThan(lives);
  for (const letter of won) expect(contested[Number(letter.id)]).toMatchObject(letter);
}

import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { ARMS } from "./arms/index.js";
import { isHeldOut, TASKS } from "./tasks/index.js";
import type { Task } from "./tasks/task.js";

export const USAGE = `Usage: npm run eval -- [options]

  --quick           one seed instead of three
  --check           exit 1 unless the defaults fail at most half as often as the AI SDK on the held-out tasks
  --model NAME      the model at --base-url, a GGUF file, or local:NAME to run in process (default: SmolLM2 1.7B)
  --base-url URL    an OpenAI-compatible server to use instead of starting llama-server
  --window N        that server's context window, if it discloses none
  --tasks LIST      "tuning", "held-out" or task ids, with commas between (default: all)
  --arms LIST       of ${Object.keys(ARMS).join(", ")} (default: all)
  --threads N       for a model on this machine (default: one for each core)
  --failures        print the transcript of each failed run, except those of held-out tasks
  --help`;

export interface Options {
  readonly seeds: readonly number[];
  readonly check: boolean;
  readonly failures: boolean;
  readonly help: boolean;
  readonly model: string | undefined;
  readonly baseURL: string | undefined;
  readonly windowTokens: number | undefined;
  readonly threads: number;
  readonly tasks: readonly Task[];
  readonly arms: readonly string[];
}

export function readOptions(args: string[]): Options {
  const flag = { type: "boolean" } as const;
  const text = { type: "string" } as const;
  const flags = { quick: flag, check: flag, failures: flag, help: flag };
  const texts = { model: text, "base-url": text, window: text, tasks: text, arms: text, threads: text };
  const { values } = parseArgs({ args, options: { ...flags, ...texts } });
  if (values["base-url"] && !values.model) throw new Error("--base-url needs --model too.");
  const arms = values.arms?.split(",") ?? Object.keys(ARMS);
  const unknown = arms.find((arm) => !Object.hasOwn(ARMS, arm));
  if (unknown !== undefined) throw new Error(`There is no arm "${unknown}". See --help.`);
  return {
    seeds: values.quick ? [1] : [1, 2, 3],
    check: values.check === true,
    failures: values.failures === true,
    help: values.help === true,
    model: values.model,
    baseURL: values["base-url"]?.replace(/\/+$/, ""),
    windowTokens: count("--window", values.window),
    threads: count("--threads", values.threads) ?? availableParallelism(),
    tasks: values.tasks?.split(",").flatMap(tasksNamed) ?? TASKS,
    arms,
  };
}

function count(option: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${option} takes a positive whole number, not "${text}".`);
  return Number(text);
}

function tasksNamed(name: string): Task[] {
  const found = TASKS.filter((task) => name === task.id || name === (isHeldOut(task) ? "held-out" : "tuning"));
  if (found.length === 0) throw new Error(`There is no task "${name}". The ids are in eval/tasks.`);
  return found;
}

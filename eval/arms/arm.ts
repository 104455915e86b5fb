import type { Answer, Task, World } from "../tasks/task.js";

export const MAX_TURNS = 6;
/** The temperature is the one in the default model's card. */
export const SAMPLING = { temperature: 0.2, maxOutputTokens: 96 };

export interface Attempt {
  readonly task: Task;
  readonly world: World;
  readonly seed: number;
  readonly model: string;
  readonly baseURL: string;
  readonly probe: boolean;
  readonly fetch: typeof fetch;
}

/** One loop under test. It rejects if the loop ends without an answer. */
export type Arm = (attempt: Attempt) => Promise<Answer>;

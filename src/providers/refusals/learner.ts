import { ProviderError } from "../../core/errors.js";
import type { GenerateOptions, ToolSpec } from "../../core/model.js";
import { type Refusal, refusalIn } from "../http/failures.js";
import { type Fields, type Lesson, Lessons } from "./lessons.js";
import { settingLessons } from "./settings.js";
import { blame, refusedTools, schemaLessons } from "./tool-schemas.js";

/** Something that only some servers need, and how such a server says so. */
export interface QuirkRule {
  readonly says: RegExp;
  /** For a mend that changes what the caller asked for. */
  readonly warning?: string;
  /** The words also occur in refusals of a setting or a schema, so those are tried first. */
  readonly isVague?: true;
  /** Settings that get another chance once this is known, though they were refused before. */
  readonly restores?: readonly string[];
}

/** A request as it is written under some lessons. */
export interface Written<Body = readonly Uint8Array[]> {
  /** Only compared, to see whether a lesson changes anything. A client that sends no bytes gives JSON text. */
  readonly body: Body;
  /** The settings in it, as `lessons.fit` returned them. */
  readonly fields: Fields;
  /** The tools in it, in their order. */
  readonly tools: readonly ToolSpec[];
}

type AnyWritten = Written<readonly Uint8Array[] | string>;

/**
 * Learns from a server's refusals, for the lifetime of one client. Three tables say what a refusal teaches: the
 * client's own quirks, the shared settings (`settings.ts`) and the looser forms of a schema (`tool-schemas.ts`).
 *
 * A client writes each request from `learner.lessons`. It asks `has(quirk)`, passes its settings through
 * `fit(fields)` and each tool through `tool(spec)`, and keeps cached bytes only while `lessons` is the same object.
 *
 * ```ts
 * const learner = new Learner({ noSystemRole: { says: /system role is not supported/i } });
 * const write = (lessons: Lessons<"noSystemRole">): Written => encoderFor(lessons).encode(request);
 * for (;;) {
 *   const { lessons } = learner;
 *   try {
 *     return await post(write(lessons).body);
 *   } catch (error) {
 *     if (hadOutput || !learner.learn(error, lessons, write, listeners)) throw error;
 *   }
 * }
 * ```
 *
 * A lesson counts only if it changes the request, and it is kept. So resending ends, resends do not multiply
 * with the loop's retries, and the prompt's prefix changes once for each lesson.
 */
export class Learner<Quirk extends string = never> {
  readonly #rules: readonly (readonly [Quirk, QuirkRule])[];
  readonly #warned = new Set<string>();
  #lessons: Lessons<Quirk>;

  /** Of two rules that match, the first is tried first. `known` are the quirks that need no refusal. */
  constructor(rules: Readonly<Record<Quirk, QuirkRule>>, known: readonly NoInfer<Quirk>[] = []) {
    this.#rules = Object.entries(rules) as [Quirk, QuirkRule][];
    this.#lessons = new Lessons(known.map((quirk) => ({ quirk })));
  }

  get lessons(): Lessons<Quirk> {
    return this.#lessons;
  }

  /**
   * Returns whether to write the request anew and send it again. `sentWith` are the lessons that the refused request
   * was written from. If a schema is refused in every form, the error's message gains the name of its tool.
   */
  learn(
    error: unknown,
    sentWith: Lessons<Quirk>,
    write: (lessons: Lessons<Quirk>) => AnyWritten,
    listeners: GenerateOptions,
  ): boolean {
    // A chat template's refusal comes as a 500.
    if (!(error instanceof ProviderError) || (error.kind !== "bad_request" && error.kind !== "server")) return false;
    const refusal = refusalIn(error);
    const sent = write(sentWith);
    const differs = (lessons: Lessons<Quirk>): boolean => !sameBody(sent.body, write(lessons).body);
    // A request that was in flight beside this one may have learnt it already.
    if (sentWith !== this.#lessons && differs(this.#lessons)) return true;

    // A server's fault may quote the model's output, in which "schema" can mean anything.
    const mayBeSchema =
      error.kind === "bad_request" || /grammar|schema conversion|function.?declaration/i.test(refusal.words);
    const refused = mayBeSchema ? refusedTools(refusal, sent.tools) : undefined;
    for (const lesson of this.#candidates(refusal, sent, refused)) {
      const lessons = this.#lessons.with(lesson);
      if (!differs(lessons)) continue;
      this.#lessons = lessons;
      if (lesson.warning) this.warn(listeners, lesson.warning, refusal.quote);
      return true;
    }
    if (!refused) return false;
    error.message += ` ${blame(refused, sent.tools)}`;
    // Looser schemas were no cure, so other tools need not suffer them. This error is final, and ends the resending.
    if (!error.retryable) this.#lessons = this.#lessons.withoutSchemaForms();
    return false;
  }

  /** Gives each warning once. A client also calls it for a setting that it knows the server would refuse. */
  warn({ onWarning }: GenerateOptions, warning: string, serverSaid?: string): void {
    if (!onWarning || this.#warned.has(warning)) return;
    this.#warned.add(warning);
    onWarning(serverSaid ? `${warning} It said: ${serverSaid}` : warning);
  }

  *#candidates(refusal: Refusal, sent: AnyWritten, refused: readonly ToolSpec[] | undefined): Generator<Lesson<Quirk>> {
    const quirks = (vague: boolean): Lesson<Quirk>[] =>
      this.#rules
        .filter(
          ([quirk, { says, isVague = false }]) =>
            isVague === vague && !this.#lessons.has(quirk) && says.test(refusal.words),
        )
        .map(([quirk, { warning, restores }]) => ({ quirk, warning, restores }));
    yield* quirks(false);
    yield* settingLessons(refusal, sent.fields);
    if (refused) yield* schemaLessons(refused, sent.tools, this.#lessons, refused.length > 0 ? "bare" : "portable");
    yield* quirks(true);
    if (refused?.length === 0) yield* schemaLessons(refused, sent.tools, this.#lessons, "bare");
  }
}

function sameBody(left: AnyWritten["body"], right: AnyWritten["body"]): boolean {
  if (typeof left === "string" || typeof right === "string") return left === right;
  const same = (a: Uint8Array, b: Uint8Array | undefined): boolean =>
    a.length === b?.length && a.every((byte, index) => byte === b[index]);
  return left.length === right.length && left.every((chunk, index) => same(chunk, right[index]));
}

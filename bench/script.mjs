// What the model says and the tool returns. Both ends derive it from a few numbers, so each can check the other.

/**
 * @typedef {object} Script
 * @property {number} sessions All start at once.
 * @property {number} turns Requests of a session. Every reply but the last calls the tool.
 * @property {number} deltas Pieces of the last reply's text.
 * @property {number} argumentChars Length of the `text` argument of each call.
 *
 * @typedef {{ turn: number, text: string }} Input
 */

export const MODEL = "scripted";
export const API_KEY = "unused";
export const SYSTEM = "Use the tool until the work is done.";
export const TOOL = { name: "work", description: "Does one step of the work." };
export const TOOL_JSON_SCHEMA = {
  type: "object",
  properties: { turn: { type: "number" }, text: { type: "string" } },
  required: ["turn", "text"],
  additionalProperties: false,
};
export const USAGE = { input: 100, output: 10 };
export const RESULT_CHARS = 2_048;

const WORDS = ["The", " quick", " brown", " fox", " jumps", " over", " the", ' "lazy"', " dog", ".\n"];
const SENTENCE = WORDS.join("");

/** @param {number} session */
export const promptOf = (session) => `Work on job ${session}.`;

/**
 * @param {string} request The start of a request's body.
 * @returns {number} The session whose prompt it holds, or NaN.
 */
export const sessionOf = (request) => Number(/Work on job (\d+)\./.exec(request)?.[1]);

/** @param {number} turn */
export const callIdOf = (turn) => `call_${turn}`;

/** @type {(script: Script, turn: number) => Input} */
export const inputOf = (script, turn) => ({ turn, text: `Step ${turn}: `.padEnd(script.argumentChars, SENTENCE) });

/** @param {number} turn */
export const resultOf = (turn) => `Result ${turn}: `.padEnd(RESULT_CHARS, SENTENCE);

/**
 * Every tenth sentence is numbered, since a client may cut a reply that only repeats itself.
 * @param {Script} script
 */
export const deltasOf = (script) =>
  Array.from({ length: script.deltas }, (_, index) => (index % 100 === 98 ? ` ${index}` : WORDS[index % WORDS.length]));

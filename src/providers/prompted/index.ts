export { AnswerReader } from "./answer-reader.js";
export { CALL_PER_TAG, type CallForm, formOfDroppedCalls } from "./call-forms.js";
export { replyGrammar } from "./reply-grammar.js";
export { type PromptedForm, PromptedRequests } from "./requests.js";
export { type ToolMode, toolModeShape } from "./tool-mode.js";
export { ANSWER_SCHEMA } from "./wording.js";

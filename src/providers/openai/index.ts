export { type OpenAIOptions, openai } from "./client.js";
export { type OpenAIEmbedderOptions, openaiEmbedder } from "./embedder.js";

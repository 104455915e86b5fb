export type { Authorization } from "../http/handler.js";
export { fromAiSdk } from "./client.js";
export {
  type AiSdkMessage,
  type FromModelMessagesOptions,
  fromModelMessages,
  type ImportedConversation,
} from "./messages.js";
export type { AiSdkModel } from "./model.js";
export type { AiSdkProviderTool } from "./offer.js";
export type { FromAiSdkOptions } from "./options.js";
export { type AiSdkTool, type AiSdkToolDeclarations, fromAiSdkTools } from "./tools.js";
export { type ChatHandlerOptions, chatHandler } from "./ui/chat/handler.js";
export type { ChatHistory } from "./ui/chat/history.js";
export type { ToUIMessagesOptions } from "./ui/content.js";
export { type ChatRequest, fromUIMessages } from "./ui/from-messages.js";
export type { UIMessage, UIMessagePart, UIToolPart } from "./ui/protocol.js";
export { type ToUIMessageStreamResponseOptions, toUIMessageStreamResponse } from "./ui/response.js";
export { toUIMessages } from "./ui/to-messages.js";

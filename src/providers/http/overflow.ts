/** How servers say that the prompt does not fit the window. */
const OVERFLOW = [
  /exceed(s|ed)? (the |this )?(available |max |model(?:'s)? )?context.(window|size|length|limit)/i, // OpenAI, llama.cpp, Ollama, Cloudflare
  /\b(prompt|input) (is )?too long|prompt exceeds max/i, // Anthropic, Bedrock, Fireworks, Z.ai
  /maximum (context|prompt|allowed input) length|longer than the maximum model length/i, // vLLM, OpenRouter, xAI, Mistral
  /(input|prompt) token count.{0,40}exceeds the (maximum|limit)/i, // Gemini, Copilot
  /tokens when context (the )?overflows|(greater|longer) than the (model'?s )?context length/i, // LM Studio, Together
  /reduce the length of the messages/i, // Groq, Cerebras
  /context.?(length|size|window).?(has been |was )?exceed(ed|s limit)/i, // LiteLLM, MiniMax
  /exceeded model token limit|but the configured context size is/i, // Kimi, DS4
  /range of input length should be|inputs\W? tokens \+ \W?max_new_tokens/i, // Alibaba, Hugging Face
  /max_tokens must be at least 1, got -\d/i, // vLLM, which subtracts the prompt from the window
  /decoded body exceeds \d+ bytes/i, // OpenCode
];
/** These words are also used of an allowance for a stretch of time. */
const TOO_MANY = /too many (input )?tokens|token limit exceeded/i;
const THROTTLED = /rate.?limit|throttl|please wait|too many requests|per (second|minute|hour|day)|quota/i;

const LIMIT = [
  /maximum (?:context|prompt|model) length (?:is|of) (\d+)/i,
  /(?:> |with )(\d+) maximum/i,
  /context limit: \d+ \+ \d+ > (\d+)/i,
  /(?:tokens allowed|context size|context length) \((\d+)/i,
  /(?:context length of(?: only)?|configured limit of|exceeds the limit of|allowed input length of) (\d+)/i,
  /(?:model token limit:|context size is|context length:|while limit is|max_new_tokens\W? must be <=) (\d+)/i,
  /(?:context window limit \(|input length should be \[1, ?)(\d+)/i,
];

/** Counts of the prompt alone come before totals that include the room for the reply. */
const PROMPT = [
  /(\d+) (?:in the messages|in your prompt|input tokens)/i,
  /(?:too long:|context limit:|resulted in|contains|keep the first) (\d+)/i,
  /(?:token count|request|input(?: length)?) \((\d+)/i,
  /(?:token count of|input length|prompt has|current length is|given:) (\d+)/i,
  /you requested (?:about )?(\d+) tokens/i,
  /\(requested: (\d+)/i,
];

export function saysOverflow(text: string): boolean {
  return OVERFLOW.some((pattern) => pattern.test(text)) || (TOO_MANY.test(text) && !THROTTLED.test(text));
}

export function overflowFigures(text: string): { limitTokens: number | undefined; promptTokens: number | undefined } {
  const plain = text.replace(/(\d),(?=\d{3}\b)/g, "$1");
  return { limitTokens: firstNumber(plain, LIMIT), promptTokens: totalLessOutput(plain) ?? firstNumber(plain, PROMPT) };
}

/** OpenRouter splits the prompt into text, tools and images, and its total includes the room for the reply. */
function totalLessOutput(text: string): number | undefined {
  const [, total, output] = /you requested about (\d+) tokens \([^)]*?\b(\d+) in the output/i.exec(text) ?? [];
  const tokens = Number(total) - Number(output);
  return tokens > 0 ? tokens : undefined;
}

function firstNumber(text: string, patterns: readonly RegExp[]): number | undefined {
  for (const pattern of patterns) {
    const found = Number(pattern.exec(text)?.[1]);
    if (found > 0) return found;
  }
  return undefined;
}

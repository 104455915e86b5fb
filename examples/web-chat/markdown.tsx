// A model's text is not trusted. react-markdown shows its HTML as text, and empties links such as `javascript:`.

import { memo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";

// An image would fetch an address of the model's choosing.
const components: Components = { img: ({ alt }) => alt };

export const Markdown = memo(({ text }: { text: string }) => (
  <ReactMarkdown remarkPlugins={[remarkGfm]} components={components}>
    {text}
  </ReactMarkdown>
));

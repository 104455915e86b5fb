// A model's text is not trusted, so it becomes React elements and never HTML. An image would fetch an address of its choosing.

import { lexer, type Token } from "marked";
import { Fragment, type ReactNode } from "react";

export function Markdown({ text }: { text: string }) {
  return all(lexer(text));
}

function all(tokens: Token[] = []): ReactNode {
  return tokens.map((token, index) => <Fragment key={index}>{one(token)}</Fragment>);
}

function one(token: Token): ReactNode {
  switch (token.type) {
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return <h3>{all(token.tokens)}</h3>;
    case "blockquote":
      return <blockquote>{all(token.tokens)}</blockquote>;
    case "list":
      return token.ordered ? <ol start={token.start || 1}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      return <li>{all(token.tokens)}</li>;
    case "strong":
      return <strong>{all(token.tokens)}</strong>;
    case "em":
      return <em>{all(token.tokens)}</em>;
    case "codespan":
      return <code>{token.raw.replace(/^`+|`+$/g, "")}</code>;
    case "code":
      return <pre>{token.text}</pre>;
    case "table":
      return <pre>{token.raw}</pre>;
    case "link":
      return /^https?:\/\//i.test(token.href) ? <a href={token.href}>{all(token.tokens)}</a> : token.raw;
    case "text":
      return "tokens" in token && token.tokens ? all(token.tokens) : token.raw;
    default:
      return token.raw;
  }
}

export type Item = Record<string, unknown>;

export function said(text: string, fields: Item = {}, annotations: Item[] = []): Item {
  const content = [{ type: "output_text", text, annotations }];
  return { type: "message", id: "msg_1", role: "assistant", status: "completed", content, ...fields };
}

export function thought(id: string, ...summary: string[]): Item {
  const parts = summary.map((text) => ({ type: "summary_text", text }));
  return { type: "reasoning", id, summary: parts, encrypted_content: `sealed ${id}` };
}

export function called(callId: string, name: string, input: object): Item {
  const text = JSON.stringify(input);
  return { type: "function_call", id: `fc_${callId}`, call_id: callId, name, arguments: text, status: "completed" };
}

export function responseBody(output: readonly Item[], fields: Item = {}): Item {
  return { object: "response", status: "completed", error: null, output, ...fields };
}

/** The events that OpenAI sends for a response. `split` cuts a text into the pieces of its deltas. */
export function responseEvents(body: Item, split = (text: string): string[] => text.match(/.{1,4}/gsu) ?? []): Item[] {
  const events = (body.output as Item[]).flatMap((item, output_index) => {
    const deltas = (kind: string, text: unknown, place: Item = {}) =>
      split(String(text)).map((delta) => ({ type: `response.${kind}.delta`, item_id: item.id, delta, ...place }));
    const parts = (list: unknown) => (list ?? []) as Item[];
    const textKind = item.type === "message" ? "output_text" : "reasoning_text";
    const { type, id, call_id, name } = item;
    return [
      { type: "response.output_item.added", item: { type, id, call_id, name, status: "in_progress" } },
      ...parts(item.summary).flatMap(({ text }, at) => deltas("reasoning_summary_text", text, { summary_index: at })),
      ...parts(item.content).flatMap(({ text, refusal }) => deltas(refusal ? "refusal" : textKind, text ?? refusal)),
      ...(type === "function_call" ? deltas("function_call_arguments", item.arguments) : []),
      { type: "response.output_item.done", item },
    ].map((event) => ({ ...event, output_index }));
  });
  const opening = { type: "response.created", response: { status: "in_progress", output: [] } };
  return [opening, ...events, { type: `response.${body.status}`, response: body }];
}

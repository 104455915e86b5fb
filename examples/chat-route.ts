// A JSON chat route over a stored session. A large refund pauses the run, and a later request approves it.
import { BareLoop, LoopError, memoryStore, type ToolContext, tool } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { z } from "zod";

// For a real model: const client = openai({ model: "gpt-4.1-mini" }), from "steadyloop/openai".
const client = scriptedClient([
  { calls: [{ name: "refund", input: { order: 7, euros: 250 } }] },
  "Order 7 is refunded.",
]);
const store = memoryStore(); // To outlive the process: fileStore("sessions"), from "steadyloop/node".

const refund = tool({
  name: "refund",
  description: "Refund one of the customer's orders",
  input: z.object({ order: z.number().int(), euros: z.number().positive() }),
  needsApproval: ({ euros }) => euros > 100,
  execute({ order, euros }, { context }: ToolContext<{ userId: string }>) {
    console.log(`  paying ${euros} euros to ${context.userId}`);
    return `Refunded ${euros} euros for order ${order}.`;
  },
});

const Body = z.union([
  z.object({ message: z.string().trim().min(1) }),
  z.object({ approvals: z.record(z.string(), z.boolean()) }),
]);

/** Replace this with your own sign-in: anyone can send a header. */
function signedInUser(request: Request): string | null {
  return request.headers.get("x-user");
}

export async function POST(request: Request): Promise<Response> {
  const userId = signedInUser(request);
  if (!userId) return Response.json({ error: "Sign in first." }, { status: 401 });
  const body = Body.safeParse(await request.json().catch(() => undefined));
  if (!body.success) return Response.json({ error: "Send a message or approvals." }, { status: 400 });

  try {
    // Opening takes the session's lock, and leaving this block frees it.
    await using loop = await BareLoop.open({ client, tools: [refund], store, sessionId: `chat-${userId}` });
    const context = { userId }; // Never stored, so each request passes it again.
    const run = await ("message" in body.data
      ? loop.run(body.data.message, { context })
      : loop.resume({ approvals: body.data.approvals, context }));
    return Response.json({ text: run.text, waiting: run.status === "paused" ? run.waiting : [] });
  } catch (error) {
    if (!(error instanceof LoopError)) throw error;
    if (error.code === "session_locked") return Response.json({ error: "Still answering." }, { status: 409 });
    if (error.code === "invalid_input") return Response.json({ error: "No such call is waiting." }, { status: 400 });
    throw error;
  }
}

// What a browser would send.
const Reply = z.object({ waiting: z.array(z.object({ callId: z.string() })).default([]) });

async function send(user: string, body: z.infer<typeof Body>): Promise<z.infer<typeof Reply>> {
  const init = { method: "POST", headers: { "x-user": user }, body: JSON.stringify(body) };
  const response = await POST(new Request("http://localhost/chat", init));
  const reply = await response.json();
  console.log(user, response.status, JSON.stringify(reply));
  return Reply.parse(reply);
}

const { waiting } = await send("alice", { message: "Please refund order 7." });
const approvals = Object.fromEntries(waiting.map(({ callId }) => [callId, true]));
await send("bob", { approvals }); // Another user's session has no such call.
await Promise.all([send("alice", { approvals }), send("alice", { approvals })]); // A double click pays once.

import type { Cancellation } from "../../core/cancellation.js";
import { ProviderError } from "../../core/errors.js";
import type { ModelClient, ModelReply, ModelRequest } from "../../core/model.js";
import type { Driver } from "../driver.js";

/** A request beside the conversation, such as for a summary. It passes the budget gate and is charged. */
export async function sideRequest(
  driver: Driver,
  client: ModelClient,
  request: ModelRequest,
  own: Cancellation,
): Promise<ModelReply> {
  const {
    accounts,
    meter,
    agent: { managers },
  } = driver;
  await own.race(() => accounts.findPrices([client]));
  own.throwIfCancelled();
  accounts.assertWithinBudget();
  try {
    const reply = await own.race(() => client.generate(request, { signal: own.signal }));
    accounts.spend(
      accounts.complete(reply.usage, client.model, {
        input: () => meter.scaled(managers.context.count(request.system ?? "") + meter.rawOf(request.messages)),
        output: () =>
          meter.scaled(managers.context.count({ parts: reply.parts.filter((part) => part.type === "text") })),
      }),
    );
    return reply;
  } catch (error) {
    if (error instanceof ProviderError) accounts.spend(accounts.complete(error.usage, client.model));
    throw error;
  }
}

/**
 * What the model does next, in the process and over HTTP alike. A task is `do:` and then `answer`, `stall`, `refuse`,
 * `crash` or the name of a tool, which is called once.
 */
export function nextMove(messages) {
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index];
    if (message.role === "tool") return "answer";
    const tasks = message.role === "user" && JSON.stringify(message.content ?? message.parts).match(/(?<=do:)\w+/g);
    if (tasks) return tasks.at(-1);
  }
  throw new Error("The request has no task.");
}

// `steadyloop acp` under a client that was written elsewhere.
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { calls, modelFlags, says, sent } from "../../cli/replies.js";
import { workspace } from "../../cli/workspace.js";
import { type MockServer, mockServer } from "../../support/mock-server.js";
import { installAcpx } from "../servers/acpx.js";
import { COMMAND } from "./editor.js";

let acpx: string[];
beforeAll(async () => {
  acpx = await installAcpx();
});

function place(server: MockServer) {
  const agent = [...COMMAND, "acp", ...modelFlags(server)].map((word) => JSON.stringify(word)).join(" ");
  return workspace([...acpx, "--agent", agent], { "a.txt": "one\ntwo\n" });
}

describe("acpx", () => {
  it("gets a streamed answer, and approves an edit by its diff", async () => {
    const server = await mockServer(
      calls(["read_file", { path: "a.txt" }]),
      calls(["edit_file", { path: "a.txt", old_text: "two", new_text: "2" }]),
      says("It is ", "done."),
    );
    const { run, read, project } = place(server);
    const { code, stdout } = await run(["--approve-all", "--format", "json", "exec", "Use a digit"], { input: "" });
    expect({ code, file: read("a.txt") }).toEqual({ code: 0, file: "one\n2\n" });
    const wire = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(wire.find(({ method }) => method === "session/request_permission").params.toolCall.content).toEqual([
      { type: "diff", path: join(project, "a.txt"), oldText: "one\ntwo\n", newText: "one\n2\n" },
    ]);
    expect(wire.flatMap(({ params }) => params?.update?.content?.text ?? [])).toEqual(["It is ", "done."]);
    expect(wire.at(-1).result).toEqual({ stopReason: "end_turn" });
  });

  it("rejects a command, and takes the session up again in a new process", async () => {
    const server = await mockServer(
      calls(["shell", { command: "echo hi > b.txt" }]),
      says("Left alone."),
      says("Yes."),
    );
    const { run, read } = place(server);
    const status = async () => (await run(["status"], { input: "" })).stdout;
    /** acpx keeps the agent running for a moment after a prompt. */
    async function prompt(text: string) {
      const { stdout } = await run(["--deny-all", "--ttl", "0.1", "prompt", text], { input: "" });
      await expect.poll(status, { timeout: 30_000 }).not.toContain("status: running");
      return stdout;
    }
    expect((await run(["sessions", "new"], { input: "" })).code).toBe(0);
    expect(await prompt("Write b.txt")).toMatch(/echo hi > b\.txt \(failed\).*Left alone\./s);
    expect(read("b.txt")).toBeUndefined();
    expect(await prompt("Remember?")).toMatch(/session\/resume.*Yes\./s);
    expect(sent(server).flatMap(({ role, content }) => (role === "user" ? content : []))).toEqual([
      "Write b.txt",
      "Remember?",
    ]);
  });
});

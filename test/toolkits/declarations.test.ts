import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";

const root = fileURLToPath(new URL("../..", import.meta.url));

// A spread or a narrowing loses the name of the whole, so the compiler has to name each type inside it.
const PROGRAM = `
import * as ai from "steadyloop/ai-sdk";
import * as mcp from "steadyloop/mcp";
import * as node from "steadyloop/node";
import * as otel from "steadyloop/otel";
import * as temporal from "steadyloop/temporal";
import * as workflows from "steadyloop/temporal/workflows";
import * as testing from "steadyloop/testing";

declare function argumentsOf<Args extends unknown[]>(call: (...args: Args) => unknown): Args;
declare function some<T>(): T;

export const shell = node.shellTool({ cwd: "." });
export const shellOptions = { ...argumentsOf(node.shellTool)[0] };
export const memoryOptions = argumentsOf(node.fileMemory);
export const change = node.previewFileChange({ root: "." }, "write_file", {});

export const modelOptions = { ...some<ai.FromAiSdkOptions>() };
export const conversation = { ...ai.fromModelMessages([]) };
export const responseOptions = { ...argumentsOf(ai.toUIMessageStreamResponse)[1] };
export const chatRequest = { ...ai.fromUIMessages([]) };
export const parts = ai.toUIMessages(undefined).flatMap((message) => message.parts);
export const files = parts.filter((part) => part.type === "file");
export const calls = parts.filter((part) => "toolCallId" in part);

export const servers = Object.values(some<mcp.McpConfig>().mcpServers);
export const programs = servers.filter((server) => "command" in server);
export const remote = servers.filter((server) => "url" in server);
export const mcpOptions = { ...argumentsOf(mcp.mcpTools)[1] };

export const otelOptions = { ...argumentsOf(otel.otelObserver)[0] };

export const activities = { ...temporal.agentActivities(some<never>()), mine: async () => 1 };
export const setup = { ...some<temporal.AgentSetup>() }.config;
export const workflowArguments = argumentsOf(workflows.agentWorkflow);
export const status = { ...some<workflows.AgentStatus>() };

export const script = argumentsOf(testing.scriptedClient);
export const replies = some<testing.ScriptedReply[]>().filter((reply) => typeof reply === "object");
export const checks = testing.storeConformance(some());
`;

it("lets a program that emits declarations name what the toolkits and bridges take and give", () => {
  // An installed copy: from inside the repository, the compiler could name any type by the path of its file.
  const folder = mkdtempSync(join(tmpdir(), "steadyloop-declarations-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of ["package.json", "dist"])
    cpSync(join(root, name), join(folder, "node_modules/steadyloop", name), { recursive: true });
  for (const scope of ["@opentelemetry", "@standard-schema", "@temporalio", "@types"])
    symlinkSync(join(root, "node_modules", scope), join(folder, "node_modules", scope), "junction");
  writeFileSync(join(folder, "program.mts"), PROGRAM);
  const output = { declaration: true, emitDeclarationOnly: true, outDir: "out" };
  const compilerOptions = { strict: true, module: "nodenext", types: ["node"], skipLibCheck: true, ...output };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["program.mts"] }));

  const compiler = join(root, "node_modules/typescript/bin/tsc");
  const { status, stdout, stderr } = spawnSync(process.execPath, [compiler, "--project", folder], { encoding: "utf8" });
  expect({ status, output: stdout + stderr }).toEqual({ status: 0, output: "" });
});

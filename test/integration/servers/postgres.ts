import { randomUUID } from "node:crypto";
import { chmod, chown, lstat, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { installCondaPackage } from "./conda.js";
import { type Program, type RunningProgram, runProgram } from "./program.js";
import { freePort, LOOPBACK, startServer } from "./server.js";

const POSTGRESQL = { name: "postgresql", version: "18", plugins: ["pgvector=0.8"] };
const USER = "steadyloop";
/** The user "nobody". Postgres and PgBouncer refuse to run as root. */
const UNPRIVILEGED_ID = 65_534;
const isRoot = process.getuid?.() === 0;

/** Drops root, and turns the supervisor's SIGTERM, on which Postgres would wait for its clients, into an abrupt end. */
const LAUNCHER = `
  const [command, ...args] = process.argv.slice(1);
  const user = process.getuid() === 0 ? { uid: ${UNPRIVILEGED_ID}, gid: ${UNPRIVILEGED_ID} } : {};
  const child = require("node:child_process").spawn(command, args, { ...user, cwd: "/", stdio: "inherit" });
  process.on("SIGTERM", () => child.kill("SIGQUIT"));
  child.on("exit", (code) => process.exit(code ?? 1));
`;

export interface Postgres {
  /** A connection string for a superuser. */
  url: string;
  /** Ends the server with no checkpoint, as a crash does, and starts it again on the same port and data. */
  restart(whileDown?: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

/** Starts an empty server on loopback. Give each pool an `error` listener, or a restart ends the process. */
export async function startPostgres(): Promise<Postgres> {
  const bin = await (isRoot ? installForAnyUser() : installCondaPackage(POSTGRESQL));
  const directory = await makeServerDirectory();
  let server: RunningProgram | undefined;
  const stop = async () => {
    await server?.stop();
    await rm(directory, { recursive: true, force: true });
  };
  try {
    const [data, passwordFile] = [join(directory, "data"), join(directory, "password")];
    const [password, port] = [randomUUID(), await freePort()];
    await writeFile(passwordFile, password);
    await runProgram(
      unprivileged(join(bin, "initdb"), [
        ...["--pgdata", data, "--username", USER, "--pwfile", passwordFile, "--auth", "scram-sha-256"],
        ...["--encoding", "UTF8", "--no-locale", "--no-sync"],
      ]),
    );
    const url = `postgres://${USER}:${password}@${LOOPBACK}:${port}/postgres`;
    const settings = [`listen_addresses=${LOOPBACK}`, `port=${port}`, "unix_socket_directories="];
    const program = unprivileged(join(bin, "postgres"), ["-D", data, ...settings.flatMap((text) => ["-c", text])]);
    const start = async () => {
      server = await startServer(program, () => answersQuery(url));
    };
    await start();
    return {
      url,
      async restart(whileDown) {
        await server?.stop();
        try {
          await whileDown?.();
        } finally {
          await start();
        }
      },
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Puts the `pgbouncer` on PATH in front of a server, in transaction mode and with two connections to share. */
export async function startPgBouncer(serverUrl: string): Promise<Omit<Postgres, "restart">> {
  const directory = await makeServerDirectory();
  const remove = () => rm(directory, { recursive: true, force: true });
  const url = new URL(serverUrl);
  const database = `postgres = host=${LOOPBACK} port=${url.port}`;
  url.port = String(await freePort());
  const [users, config] = [join(directory, "users"), join(directory, "pgbouncer.ini")];
  const settings = [
    ...[`listen_addr = ${LOOPBACK}`, `listen_port = ${url.port}`, "unix_socket_dir ="],
    ...["auth_type = scram-sha-256", `auth_file = ${users}`, "pool_mode = transaction", "default_pool_size = 2"],
    // Wipes the session after each transaction, so that any reliance on its state shows.
    ...["server_reset_query = DISCARD ALL", "server_reset_query_always = 1"],
  ];
  try {
    await writeFile(users, `"${url.username}" "${url.password}"\n`);
    await writeFile(config, ["[databases]", database, "[pgbouncer]", ...settings, ""].join("\n"));
    const pooler = await startServer(unprivileged("pgbouncer", [config]), () => answersQuery(url.href));
    return { url: url.href, stop: () => pooler.stop().then(remove) };
  } catch (error) {
    await remove();
    throw error;
  }
}

function unprivileged(command: string, args: string[]): Program {
  return { command: process.execPath, args: ["--eval", LAUNCHER, "--", command, ...args] };
}

/** Private to the user that the server runs as. */
async function makeServerDirectory(): Promise<string> {
  const directory = await mkdtemp(join(tmpdir(), "steadyloop-postgres-"));
  if (isRoot) await chown(directory, UNPRIVILEGED_ID, UNPRIVILEGED_ID);
  return directory;
}

/**
 * Root's usual cache lies in a home that no other user can enter, and conda writes a prefix's path into its programs,
 * so a copy would not run. Postgres therefore gets a cache of its own, which all can read and only root can write.
 */
async function installForAnyUser(): Promise<string> {
  const cache = join(tmpdir(), "steadyloop-server-cache");
  await mkdir(cache, { recursive: true, mode: 0o755 });
  const stats = await lstat(cache);
  if (!stats.isDirectory() || stats.uid !== 0 || stats.mode & 0o022)
    throw new Error(`${cache} is not a directory that only root can write. Remove it and run the tests again.`);

  // The variable is read before the installer's first wait.
  const usual = process.env.XDG_CACHE_HOME;
  process.env.XDG_CACHE_HOME = cache;
  const installing = installCondaPackage(POSTGRESQL);
  if (usual === undefined) delete process.env.XDG_CACHE_HOME;
  else process.env.XDG_CACHE_HOME = usual;

  const bin = await installing;
  await chmod(join(bin, "..", ".."), 0o755);
  return bin;
}

async function answersQuery(url: string): Promise<boolean> {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 2_000 }).on("error", () => {});
  try {
    await client.connect();
    return (await client.query("SELECT 1")).rowCount === 1;
  } finally {
    await client.end();
  }
}

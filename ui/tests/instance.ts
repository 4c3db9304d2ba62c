// A real `weir run`, with an application behind it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer, request, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const PASSWORD = "a long enough password";
/** Tests share their compiled matchers. */
const MATCHERS = join(ROOT, "target/tmp/matchers");

/** As a line of a traffic file. */
export interface Request {
  uri: string;
  method?: string;
  client?: string;
  headers?: [string, string][];
  body?: string;
}

async function listen(server: Server, host: string) {
  await once(server.listen(0, host), "listening");
  return `${host}:${(server.address() as AddressInfo).port}`;
}

export class Instance {
  readonly state = mkdtempSync(join(tmpdir(), "weir-ui-"));
  /** No other process has this address, so its ports are free. */
  readonly host = `127.${128 + (process.pid >> 16)}.${(process.pid >> 8) & 255}.${process.pid & 255}`;
  readonly address = `${this.host}:18080`;

  readonly application = createServer((asked, answer) => asked.resume().on("end", () => answer.end("ok\n")));
  url = "";
  origin = "";
  stop = async () => {};

  async start() {
    mkdirSync(MATCHERS, { recursive: true, mode: 0o700 });
    symlinkSync(MATCHERS, join(this.state, "cache"));
    this.origin = `http://${await listen(this.application, "127.0.0.1")}`;
    const flags = ["run", "--state", this.state, "--admin", "127.0.0.1:0"];
    const weir = spawn(join(ROOT, "target/quick/weir"), flags);
    let log = "";
    weir.stderr.on("data", (text) => (log += text));
    const ended = once(weir, "exit");
    this.stop = async () => {
      weir.kill();
      await ended;
    };
    for await (const line of createInterface(weir.stdout)) {
      this.url = /the console and the API are at (\S+)/.exec(line)?.[1] ?? "";
      if (this.url) return;
    }
    throw new Error(`weir did not start: ${log}`);
  }

  async remove() {
    await this.stop();
    this.application.close();
    rmSync(this.state, { recursive: true });
  }

  secret(file: string) {
    return readFileSync(join(this.state, file), "utf8").trim();
  }

  async api(method: string, path: string, body?: object) {
    const isFile = body instanceof Buffer;
    const response = await fetch(`${this.url}/api/v1${path}`, {
      method,
      headers: {
        Authorization: `Bearer ${this.secret("admin.token")}`,
        "Content-Type": isFile ? "application/octet-stream" : "application/json",
        "If-Match": "*",
      },
      body: isFile ? body : JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  }

  /** A site that takes its clients' addresses from the test. */
  site(policy: string, hosts: string[] = []) {
    const [listeners, origins] = [[{ address: this.address }], [{ url: this.origin }]];
    return { hosts, listeners, origins, policy, trusted_proxies: ["127.0.0.0/8"] };
  }

  /** Applies one site and one policy, both named `shop`. */
  configure(policy = {}, rest = {}) {
    const config = { version: 1, workers: 1, sites: { shop: this.site("shop") }, policies: { shop: policy } };
    return this.api("PUT", "/config", { ...config, ...rest });
  }

  /** Gives the status of the response. The connection is new, so no worker from before a change has it. */
  async send({ uri, method = "GET", client = "192.0.2.1", headers, body = "" }: Request) {
    const own = Object.fromEntries(
      headers ?? [
        ["Host", "shop.example.test"],
        ["User-Agent", "test"],
        ["Accept", "*/*"],
      ],
    );
    const options = { method, path: uri, agent: false, headers: { ...own, "X-Forwarded-For": client } };
    const [response] = await once(request(`http://${this.address}`, options).end(body), "response");
    await once(response.resume(), "end");
    return response.statusCode as number;
  }
}

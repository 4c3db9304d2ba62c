/** A line of a traffic file. */
export interface TestRequest {
  method: string;
  uri: string;
  version?: string;
  headers: [string, string][];
  body: string;
}

export function header(line: string): [string, string] {
  const parts = /^([^:\s]+):\s*(.*)$/s.exec(line);
  if (!parts) throw new Error(`“${line}” is no header, such as Host: shop.example.`);
  return [parts[1] ?? "", parts[2] ?? ""];
}

export function has({ headers }: TestRequest, name: string): boolean {
  return headers.some(([own]) => own.toLowerCase() === name.toLowerCase());
}

/** Makes its Content-Length true, since a body is often edited after it is pasted. */
export function withLength(request: TestRequest): TestRequest {
  if ((!request.body && request.method !== "POST") || has(request, "Transfer-Encoding")) return request;
  const headers = request.headers.filter(([name]) => name.toLowerCase() !== "content-length");
  return {
    ...request,
    headers: [...headers, ["Content-Length", String(new TextEncoder().encode(request.body).length)]],
  };
}

export function parseRaw(text: string): TestRequest {
  const [head = "", rest = ""] = text.replace(/\r\n?/g, "\n").split(/\n[ \t]*\n(.*)/s);
  const [first = "", ...lines] = head.trimEnd().split("\n");
  const parts = /^(\S+) +(.+?)(?: +HTTP\/([\d.]+))?$/.exec(first.trim());
  if (!parts || !/^([/*]|https?:)/.test(parts[2] ?? ""))
    throw new Error("Start with a request line, such as GET / HTTP/1.1, or with curl.");
  const headers = lines.map((line) => header(line.trim()));
  // A text box keeps no carriage returns, and multipart needs them.
  const isMultipart = headers.some(
    ([name, value]) => /^content-type$/i.test(name) && /^multipart/i.test(value),
  );
  const body = isMultipart ? rest.replaceAll("\n", "\r\n") : rest.replace(/\n+$/, "");
  return withLength({ method: parts[1] ?? "", uri: parts[2] ?? "", version: parts[3], headers, body });
}

import { parse } from "shell-quote";
import { has, header, type TestRequest, withLength } from "./request";

const SHORT: Record<string, string> = {
  A: "user-agent",
  b: "cookie",
  c: "cookie-jar",
  d: "data",
  D: "dump-header",
  e: "referer",
  F: "form",
  G: "get",
  H: "header",
  I: "head",
  m: "max-time",
  o: "output",
  u: "user",
  w: "write-out",
  x: "proxy",
  X: "request",
};
const AS_HEADERS = new Map([
  ["user-agent", "User-Agent"],
  ["cookie", "Cookie"],
  ["referer", "Referer"],
]);
/** Options with a value that has no bearing on the request. */
const IGNORED = [
  "cacert",
  "cert",
  "connect-timeout",
  "connect-to",
  "cookie-jar",
  "dump-header",
  "key",
  "max-redirs",
  "max-time",
  "noproxy",
  "output",
  "proxy",
  "resolve",
  "retry",
  "write-out",
];
const WITH_VALUE = new RegExp(
  `^(data.*|form.*|header|json|request|url|user|${[...AS_HEADERS.keys(), ...IGNORED].join("|")})$`,
);
const BOUNDARY = "------------------------weir";
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t" };

/** Browsers copy a body as $'…', which only bash reads. */
function withoutDollarQuotes(line: string): string {
  const unescape = (text: string) =>
    text.replace(/\\(x[\da-f]{2}|u[\da-f]{4}|[0-7]{1,3}|.)/gis, (_, code: string) => {
      if (/^[0-7]/.test(code)) return String.fromCharCode(parseInt(code, 8));
      return code.length > 1 ? String.fromCharCode(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code);
    });
  return line.replace(
    /\$'((?:\\.|[^\\'])*)'|'[^']*'|"(?:\\.|[^\\"])*"|\\(\r?\n|.)/gs,
    (whole, quoted?: string, escaped?: string) => {
      if (quoted !== undefined) return `'${unescape(quoted).replaceAll("'", "'\\''")}'`;
      return escaped?.endsWith("\n") ? " " : whole;
    },
  );
}

/** Each option by its long name, with its value. A URL is the option `url`. */
function options(line: string): [string, string][] {
  const words = parse(withoutDollarQuotes(line), (name) => `$${name}`).map((word) => {
    if (typeof word === "string") return word;
    if ("pattern" in word) return word.pattern;
    throw new Error("A shell would not pass all of this to curl. Put quotes around the URL and each value.");
  });
  const found: [string, string][] = [];
  const rest = words.slice(1);
  const take = (name: string, attached: string) => {
    found.push([name, WITH_VALUE.test(name) ? attached || (rest.shift() ?? "") : ""]);
    return WITH_VALUE.test(name);
  };
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const text = word;
    if (text.startsWith("--")) take(text.slice(2), "");
    else if (text.startsWith("-"))
      [...text.slice(1)].some((letter, at) => take(SHORT[letter] ?? letter, text.slice(at + 2)));
    else found.push(["url", text]);
  }
  return found;
}

function formPart(field: string): string {
  const [name, value] = field.split(/=(.*)/s);
  return `--${BOUNDARY}\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value ?? ""}\r\n`;
}

/** The request that curl would send. */
export function parseCurl(line: string): TestRequest {
  if (/^\S+\s+\^"|\s\^\r?\n/.test(line))
    throw new Error("This is for Windows' cmd. Copy the command for bash.");
  const all = options(line);
  const values = (names: RegExp) => all.filter(([name]) => names.test(name)).map(([, value]) => value);
  if (
    [...values(/^(data|data-binary|json)$/), ...values(/^form$/).map((it) => it.replace(/^[^=]*=/, ""))].some(
      (it) => it.startsWith("@"),
    )
  ) {
    throw new Error("A file cannot be read from here. Put its content in the command.");
  }
  const urls = values(/^url$/);
  if (urls.length > 1)
    throw new Error(`Which is the URL: ${urls.join(" or ")}? Leave out the other, and its option.`);
  // To curl, brackets and braces are ranges unless they are escaped.
  const url = /^(?:\w+:\/\/)?(?:[^/?#@]*@)?([^/?#]+)([^#]*)/s.exec(
    urls[0]?.replace(/\\([[\]{}])/g, "$1") ?? "",
  );
  if (!url) throw new Error("The command has no URL.");

  const encode = (text: string) =>
    text.replace(/^([^=]*=)?(.*)$/s, (_, name = "", value: string) => name + encodeURIComponent(value));
  const data = all
    .flatMap(([name, value]) =>
      name === "data-urlencode" ? [encode(value)] : /^(data|json)/.test(name) ? [value] : [],
    )
    .join("&");
  const [parts, isQuery] = [values(/^form/).map(formPart), values(/^get$/).length > 0];
  const body = parts.length > 0 ? `${parts.join("")}--${BOUNDARY}--\r\n` : isQuery ? "" : data;
  const isPost = !isQuery && values(/^(data|form|json)/).length > 0;
  const path = url[2]?.startsWith("/") ? url[2] : `/${url[2]}`;

  const request: TestRequest = {
    method: values(/^request$/)[0] ?? (values(/^head$/).length > 0 ? "HEAD" : isPost ? "POST" : "GET"),
    uri: isQuery && data ? `${path}${path.includes("?") ? "&" : "?"}${data}` : path,
    headers: values(/^header$/).map((line) => header(line.replace(/^([\w-]+);$/, "$1:"))),
    body,
  };
  const type =
    parts.length > 0
      ? `multipart/form-data; boundary=${BOUNDARY}`
      : values(/^json$/).length > 0
        ? "application/json"
        : "application/x-www-form-urlencoded";
  const implied: [string | undefined, string | undefined][] = [
    ["Host", url[1]],
    ...all.map(([name, value]): [string | undefined, string] => [AS_HEADERS.get(name), value]),
    [
      "Authorization",
      values(/^user$/).map(
        (user) => `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(user)))}`,
      )[0],
    ],
    ["User-Agent", "curl/8"],
    ["Accept", "*/*"],
    ["Content-Type", isPost ? type : undefined],
  ];
  for (const [name, value] of implied)
    if (name && value && !has(request, name)) request.headers.push([name, value]);
  // A header that is given no value is taken away.
  const removed = values(/^header$/).flatMap((line) => /^([\w-]+):\s*$/.exec(line)?.[1] ?? []);
  request.headers = request.headers.filter(([name]) => !removed.includes(name));
  return withLength(request);
}

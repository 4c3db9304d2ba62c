import { parse } from "shell-quote";
import { has, header, type TestRequest, withLength } from "./request";

const SHORT: Record<string, string> = {
  A: "user-agent",
  b: "cookie",
  d: "data",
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
  "key",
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
    text.replace(/\\(?:x([\da-f]{2})|u([\da-f]{4})|(.))/gis, (_, byte?: string, unit?: string, other = "") =>
      byte || unit ? String.fromCharCode(parseInt(byte ?? unit ?? "", 16)) : (ESCAPES[other] ?? other),
    );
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
  const all = options(line);
  const values = (names: RegExp) => all.filter(([name]) => names.test(name)).map(([, value]) => value);
  if (
    [...values(/^(data|data-binary|json)$/), ...values(/^form$/).map((it) => it.replace(/^[^=]*=/, ""))].some(
      (it) => it.startsWith("@"),
    )
  ) {
    throw new Error("A file cannot be read from here. Put its content in the command.");
  }
  const url = /^(?:\w+:\/\/)?(?:[^/?#@]*@)?([^/?#]+)([^#]*)/s.exec(values(/^url$/)[0] ?? "");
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
  const path = url[2]?.startsWith("/") ? url[2] : `/${url[2]}`;

  const request: TestRequest = {
    method: values(/^request$/)[0] ?? (values(/^head$/).length > 0 ? "HEAD" : body ? "POST" : "GET"),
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
    ["Content-Type", body && type],
  ];
  for (const [name, value] of implied)
    if (name && value && !has(request, name)) request.headers.push([name, value]);
  return withLength(request);
}

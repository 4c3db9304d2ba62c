import { button, expect, signIn, test } from "./fixtures";

const HEAD = "Host: shop.example.test\nUser-Agent: test\nAccept: */*";

const CASES: [string, RegExp][] = [
  [`GET /?q=shoes HTTP/1.1\n${HEAD}\n`, /Passes\..*takes [\d.]+\s[µm]s/],
  [
    `POST /a HTTP/1.1\r\n${HEAD}\r\nContent-Type: application/json\r\nContent-Length: 1\r\n\r\n{"q":"1' OR '1'='1"}\r\n`,
    /Blocked with 403.*942100.*ARGS:json\.q/s,
  ],
  [`$ curl -sS 'https://shop.example.test/?a=1&b=2' \\\n  -H 'Accept: text/html'`, /Passes/],
  [
    `curl https://shop.example.test/ --data-raw $'q=1\\' OR \\'1\\'=\\'1' --compressed`,
    /Blocked with 403.*ARGS:q/s,
  ],
  [`curl -F 'note=<script>alert(1)</script>' shop.example.test`, /Blocked with 403.*ARGS:note/s],
  [`curl -XDELETE https://shop.example.test/a`, /Blocked with 403.*911100/s],
  [`curl -d @order.json https://shop.example.test/`, /A file cannot be read from here/],
  [
    `curl -D - -c jar $'https://shop.example.test/?f\\\\[a\\\\]=\\074script>'`,
    /Blocked with 403.*ARGS:f\[a\] <script>/s,
  ],
  [`curl --limit-rate 5k https://shop.example.test/`, /Which is the URL/],
  [`curl ^"https://shop.example.test/^" ^\n  -H ^"accept: */*^"`, /Copy the command for bash/],
  ["hello there", /Start with a request line/],
];

test("the tester takes raw requests and curl lines", async ({ page, weir }) => {
  await weir.configure();
  await signIn(page, weir, "operator", "/tester");
  for (const [pasted, verdict] of CASES) {
    await page.getByLabel("A raw request, or a curl command").fill(pasted);
    await button(page, "Test").click();
    await expect(page.getByRole("region", { name: "Verdict" })).toContainText(verdict);
  }
});

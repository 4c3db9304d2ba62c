// An instance with some history, and the places to see it in.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Page } from "@playwright/test";
import { button, event, expect, loaded } from "./fixtures";
import { type Instance, type Request, ROOT } from "./instance";

const COUNTRIES = ["US", "DE", "US", "BR", "IN", "FR", "US", "JP"];
const REVIEW = encodeURIComponent("Runs small; sort by size first");

/** A MaxMind database that gives a made-up country by bits 17 to 19 of an address. */
function countries() {
  const [skipped, nodes, length] = [16, 23, 17];
  const record = (to: number) => [0, 0, to < nodes ? to : nodes + 16 + length * (to - nodes)];
  const tree = Array.from({ length: nodes }, (_, at) =>
    (at < skipped ? [at + 1, at + 1] : [2 * at - skipped + 1, 2 * at - skipped + 2]).flatMap(record),
  );
  const text = (it: string) => String.fromCharCode(0x40 + it.length) + it;
  const data = COUNTRIES.map((code) => `\xe1${text("country_code")}${text(code)}`);
  const metadata = Object.entries({
    binary_format_major_version: "\xa1\x02",
    binary_format_minor_version: "\xa0",
    build_epoch: "\x04\x02\x6a\x00\x00\x00",
    database_type: text("Made-up countries"),
    description: "\xe0",
    ip_version: "\xa1\x04",
    languages: "\x00\x04",
    node_count: `\xc1${String.fromCharCode(nodes)}`,
    record_size: "\xa1\x18",
  }).map(([key, value]) => text(key) + value);
  const rest = ["\0".repeat(16), ...data, "\xab\xcd\xefMaxMind.com\xe9", ...metadata].join("");
  return Buffer.concat([Buffer.from(tree.flat()), Buffer.from(rest, "latin1")]);
}

function traffic(count: number): Request[] {
  const flags = [join(ROOT, "tests/traffic.py"), "--count", String(count), "--attacks", "0.08"];
  const lines = execFileSync("python3", flags, { encoding: "utf8", maxBuffer: 2 ** 30 });
  return lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** Sets up two sites, and sends them `count` requests in waves, over at least `seconds`. */
export async function fill(weir: Instance, count: number, seconds = 0) {
  await weir.api("PUT", "/countries", countries());
  await weir.api("POST", "/certificates/shop/self-signed", { hosts: ["shop.example.test"] });
  await weir.api("PUT", "/address-lists/scanners", Buffer.from("100.64.0.0/10\n"));
  await weir.api("POST", "/bans", { addresses: ["100.64.0.1"], seconds: 3600, comment: "A scraper" });
  await weir.configure(
    {},
    {
      sites: {
        shop: weir.site("shop", ["shop.example.test"]),
        partners: weir.site("partners", ["api.example.test"]),
      },
      policies: {
        shop: {
          exclusions: [
            {
              rules: [941100],
              path: "/admin/pages/*",
              targets: ["ARGS:html"],
              comment: "The editor posts HTML",
            },
          ],
          rate_limits: [{ requests: 10, seconds: 60, path: "/reset" }],
          ban: { blocked: { requests: 500, seconds: 60 } },
          rules_before: `SecRule REQUEST_FILENAME "@beginsWith /internal" \\\n    "id:1000,phase:1,deny,log,msg:'Not from outside'"`,
        },
        partners: { preset: "api", mode: "detect" },
      },
      learner: { window_seconds: seconds ? 10 : 1 },
    },
  );
  const start = Date.now();
  for (const [index, request] of traffic(count).entries()) {
    const share = index / count;
    const wait = start + 1000 * seconds * (share + Math.sin(4 * Math.PI * share) / 30) - Date.now();
    if (wait > 0) await setTimeout(wait);
    if (request.uri.startsWith("/api")) request.headers?.push(["Host", "api.example.test"]);
    await weir.send(request);
    if (index % 100 === 0)
      await weir.send({ uri: `/reviews?text=${REVIEW}`, client: `192.0.2.${1 + ((index / 100) % 200)}` });
  }
  await expect
    .poll(async () => (await weir.api("GET", "/learner")).learner?.sites.shop?.report.order?.phases.length)
    .toBeTruthy();
}

/** Opens each screen in turn, and gives its name. Those in the menu are found there. */
export async function* screens(page: Page, weir: Instance) {
  const links = page.getByRole("navigation").locator("a[href^='/']");
  const inMenu = await links.evaluateAll((all) => all.map((link) => link.getAttribute("href") ?? ""));
  expect(inMenu).toContain("/acceleration");
  const tabs = ["general", "pruning", "rules", "exclusions", "custom", "score", "limits"].map(
    (tab) => `/policies/shop?tab=${tab}`,
  );
  const shop = (path: string) =>
    path === "/acceleration" ? `${path}?site=shop` : path === "/" ? "/?range=5m" : path;
  for (const path of [...inMenu, "/welcome", "/sites/shop", "/filter/settings", ...tabs]) {
    await page.goto(shop(path));
    await loaded(page);
    yield path.slice(1).replace(/\W+/g, "-") || "dashboard";
  }
  await page.goto(`/events/${(await event(weir, "path=/reviews&target=ARGS:text")).id}`);
  await button(page, "This is a false positive").click();
  await expect(button(page, "Apply the exclusion")).toBeVisible();
  yield "false-positive";
  await page.goto(`/events/${(await event(weir, "class=xss")).id}`);
  await expect(page.getByRole("region", { name: "Rules" })).toBeVisible();
  yield "event";
  await page.goto("/tester");
  await button(page, "Test").click();
  await expect(page.getByText("It scores")).toBeVisible();
  yield "verdict";
  await page.goto("/policies/shop");
  await page.getByRole("radio", { name: /^Level 2/ }).check();
  await button(page, "Save and review").click();
  await expect(button(page, "Apply")).toBeVisible();
  await loaded(page);
  yield "pending";
  await button(page, "Sign out").click();
  await page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
  await expect(button(page, "Sign in")).toBeVisible();
  yield "sign-in";
}

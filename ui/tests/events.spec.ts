import { text } from "node:stream/consumers";
import { button, event, expect, INJECTION, signIn, test } from "./fixtures";

test.beforeEach(({ weir }) => weir.configure());

test("a false positive is tuned in three clicks", async ({ page, weir }) => {
  const review = { uri: `/reviews?text=${INJECTION}` };
  for (const client of ["192.0.2.1", "192.0.2.2"]) expect(await weir.send({ ...review, client })).toBe(403);
  await event(weir, "client=192.0.2.2");
  await signIn(page, weir, "operator", "/tuning");

  await page.getByRole("row", { name: /942100.*\/reviews\s*ARGS:text 2 2/ }).click();
  await expect(page.getByRole("region", { name: "Rules" })).toContainText("+5 · 100%");
  await button(page, "This is a false positive").click();
  const proposal = page.getByRole("region", { name: "Proposed exclusion" });
  await expect(proposal).toContainText("Take 942100 off ARGS:text for GET /reviews");
  await expect(proposal).toContainText("192.0.2.1 GET /reviews");
  await button(page, "Apply the exclusion").click();
  await expect(proposal).toContainText("The exclusion is in force");

  expect(await weir.send(review)).toBe(200);
  expect(await weir.send({ uri: `/reviews?other=${INJECTION}` })).toBe(403);
  expect(await weir.send({ uri: `/other?text=${INJECTION}` })).toBe(403);
});

test("an event full of HTML and script shows as text", async ({ page, weir }) => {
  const html = `"><img src=x onerror=alert(1)><script>alert(2)</script>`;
  const encoded = encodeURIComponent(html);
  const headers: [string, string][] = ["User-Agent", "Referer", "X-Note"].map((name) => [name, html]);
  const uri = `/${encoded}?${encoded}=${encoded}`;
  expect(await weir.send({ uri, headers: [["Host", "shop.example.test"], ...headers] })).toBe(403);
  const { id } = await event(weir);
  const injected = page.locator("img[src=x], #root script, [onerror]");

  await signIn(page, weir, "operator");
  await expect(page.getByRole("region", { name: "Top paths" })).toContainText(html);
  await expect(injected).toHaveCount(0);
  await page.goto(`/events/${id}`);
  const request = page.getByRole("region", { name: "Request" });
  await expect(request).toContainText(`X-Note: ${html}`);
  await expect(request.locator("mark").first()).toBeVisible();
  await expect(
    page.getByRole("region", { name: "Rules" }).locator("mark", { hasText: "<script>" }).first(),
  ).toBeVisible();
  await expect(injected).toHaveCount(0);
});

test("filters stay in the URL, and apply to the live tail and the export", async ({ page, weir }) => {
  const attack = (client: string, path: string) => weir.send({ uri: `${path}?q=${INJECTION}`, client });
  await attack("192.0.2.1", "/first");
  await attack("192.0.2.2", "/other");
  await event(weir, "client=192.0.2.2");
  await signIn(page, weir, "viewer", "/events");
  const rows = page.getByRole("table", { name: "Events" }).locator("tbody tr");
  await expect(rows).toHaveCount(2);

  await page.getByLabel("Value to filter by").fill("192.0.2.1");
  await button(page, "Add filter").click();
  await expect(page).toHaveURL(/client=192\.0\.2\.1/);
  await page.reload();
  await expect(rows).toHaveText([/\/first/]);

  const stream = page.waitForResponse(/events\/stream/);
  await page.getByRole("switch", { name: "Live" }).click();
  await stream;
  await attack("192.0.2.2", "/other");
  await attack("192.0.2.1", "/second");
  await expect(rows).toHaveText([/\/second/, /\/first/]);

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "CSV" }).click();
  const csv = await text(await (await download).createReadStream());
  expect(csv).toContain("/second");
  expect(csv).not.toContain("/other");
});

import { text } from "node:stream/consumers";
import { button, event, expect, field, menu, signIn, test } from "./fixtures";

test.beforeEach(({ weir }) => weir.configure());

/** The CRS's first paranoia level passes it. */
const PROBE = "x' and this.password.match(/^a/)//";

test("a flagged request is found by its score, marked and exported", async ({ page, weir }) => {
  expect(await weir.send({ uri: "/?q=garden+chair" })).toBe(200);
  expect(await weir.send({ uri: `/?q=${encodeURIComponent(PROBE)}` })).toBe(200);
  await event(weir, "rule=200190");
  await signIn(page, weir, "operator", "/attack-score");
  await expect(page.getByRole("link", { name: /^Flagged 1 50%/ })).toBeVisible();

  await page.getByRole("row", { name: /^1 to 10 1$/ }).click();
  await page.getByRole("table", { name: "Events" }).getByRole("link").click();
  await expect(page.getByRole("region", { name: "Attack score" })).toContainText(/\d, flagged/);
  const marking = page.waitForResponse((it) => it.request().method() === "PUT");
  await page.getByRole("switch", { name: /^Mark as a false positive/ }).click();
  await marking;

  await page.goto("/attack-score");
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Marked false positives" }).click();
  expect(JSON.parse(await text(await (await download).createReadStream())).value).toBe(PROBE);
});

test("a policy is made to block by score, and a damaged model is refused", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/policies/shop?tab=score");
  await field(page, "Mode").selectOption("block");
  await button(page, "Save and review").click();
  await button(page, "Apply").click();
  await expect.poll(() => weir.send({ uri: `/?q=${encodeURIComponent(PROBE)}` })).toBe(403);

  await menu(page, "Attack score").click();
  await button(page, "Upload a model").click();
  await field(page, "Name").fill("mine");
  const file = { name: "mine.model", mimeType: "application/octet-stream", buffer: Buffer.from("WEIRSCOR") };
  await page.locator("input[type=file]").setInputFiles(file);
  await button(page, "Upload").click();
  await expect(page.getByRole("alert")).toContainText("damaged or incomplete");
});

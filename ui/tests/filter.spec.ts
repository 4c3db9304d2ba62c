import { button, expect, field, INJECTION, menu, signIn, test } from "./fixtures";

test.beforeEach(({ weir }) => weir.configure());

test("a policy is made to ban, and the ban is explained and lifted", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/policies/shop?tab=limits");
  await page.getByRole("switch", { name: "Ban for blocked requests" }).check();
  await field(page, "More than").fill("1");
  await button(page, "Save and review").click();
  await button(page, "Apply").click();
  await expect(page.getByText("Revision 3 is in force.")).toBeVisible();

  await menu(page, "Filter and bans").click();
  await expect(page.getByText("No interface is filtered")).toBeVisible();
  for (let attacks = 0; attacks < 2; attacks++) await weir.send({ uri: `/?q=${INJECTION}` });
  await expect(page.getByRole("row", { name: /^192.0.2.1/ })).toContainText(
    "more than 1 blocked requests in 60 s",
  );
  expect(await weir.send({ uri: "/" })).toBe(403);
  await button(page, "Unban 192.0.2.1").click();
  await button(page, "Unban").click();
  await expect(page.getByText("No one is banned.")).toBeVisible();
  expect(await weir.send({ uri: "/" })).toBe(200);

  await button(page, "Ban addresses").click();
  await field(page, "Addresses").fill("2001:db8::7");
  await field(page, "Why").fill("a scraper");
  await button(page, "Ban").click();
  await expect(page.getByRole("row", { name: /^2001:db8::\/64/ })).toContainText("Banned by operator");
  expect(await weir.send({ uri: "/", client: "2001:db8::8" })).toBe(403);
});

test("a list is uploaded, with its faults by line, and put to use", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/filter");
  await button(page, "Upload a list").click();
  await field(page, "Name").fill("feed");
  async function send(text: string) {
    await page
      .locator("input[type=file]")
      .setInputFiles({ name: "feed.txt", mimeType: "text/plain", buffer: Buffer.from(text) });
    await button(page, "Upload").click();
  }
  await send("# a feed\r\n192.0.2.300\r\n");
  await expect(page.getByRole("dialog")).toContainText("line 2: `192.0.2.300` is no address");
  await send("# a feed\r\n192.0.2.0/24\r\n198.51.100.1-198.51.100.9\r\n");
  await page.getByRole("link", { name: "Not in use" }).click();
  await field(page, "Denied lists").click();
  await page.getByRole("option", { name: "feed" }).click();
  await page.keyboard.press("Escape");
  await button(page, "Save and review").click();
  await button(page, "Apply").click();
  await expect(page.getByText("Revision 3 is in force.")).toBeVisible();
  await menu(page, "Filter and bans").click();
  await expect(page.getByRole("row", { name: /^feed 2 Denied/ })).toBeVisible();
});

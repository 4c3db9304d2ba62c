import { button, expect, field, INJECTION, menu, test } from "./fixtures";
import { PASSWORD } from "./instance";

test("from an empty instance to the first request", async ({ page, weir }) => {
  const response = await page.goto("/");
  expect(response?.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  await field(page, "Set-up code").fill("a guess");
  await field(page, "Password").fill(PASSWORD);
  await field(page, "The same again").fill(PASSWORD);
  await button(page, "Create the administrator").click();
  await expect(page.getByRole("alert")).toContainText("code");
  await field(page, "Set-up code").fill(weir.secret("setup.code"));
  await button(page, "Create the administrator").click();

  await expect(page.getByRole("heading", { name: "Get started" })).toBeVisible();
  await menu(page, "Events").click();
  await expect(page.getByText("Nothing has been blocked yet")).toBeVisible();
  await menu(page, "Dashboard").click();

  await field(page, "Your application").fill("ftp://nowhere");
  await field(page, "Listen on").fill(weir.address);
  await button(page, "Start protecting it").click();
  await expect(field(page, "Your application")).toHaveAttribute("aria-invalid", "true");
  await field(page, "Your application").fill(weir.origin);
  await button(page, "Start protecting it").click();

  await expect(page.getByText("Waiting for the first request")).toBeVisible();
  expect([await weir.send({ uri: "/" }), await weir.send({ uri: `/?q=${INJECTION}` })]).toEqual([200, 403]);
  await expect(page.getByText("It works: 2 requests so far, 1 blocked.")).toBeVisible();
  await page.getByRole("link", { name: "Go to the dashboard" }).click();
  await page.getByRole("link", { name: /^Blocked 1/ }).click();
  await expect(page.getByRole("row", { name: /blocked.*942100/ })).toBeVisible();
});

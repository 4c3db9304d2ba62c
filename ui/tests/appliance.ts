// `make test-image` runs it against the appliance at WEIR_URL.

import AxeBuilder from "@axe-core/playwright";
import { expect, type Page, test } from "@playwright/test";
import { button, field, loaded, menu } from "./fixtures";
import { PASSWORD, ROOT } from "./instance";

test.use({ baseURL: process.env.WEIR_URL, ignoreHTTPSErrors: true });

async function inspect(page: Page, name: string) {
  await loaded(page);
  await page.screenshot({ path: `${ROOT}/target/screenshots/${name}.png`, fullPage: true });
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`))).toEqual([]);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(1024);
}

test("the plan is drawn, and a VLAN is added and confirmed", async ({ page }) => {
  await page.goto("/");
  await page.getByLabel("Name").fill("admin");
  await field(page, "Password").fill(PASSWORD);
  await button(page, "Sign in").click();
  await menu(page, "Appliance").click();
  await expect(page.getByRole("img", { name: "Processor 1: learner" })).toBeVisible();
  await expect(page.getByRole("img", { name: /^Processor 2: nginx worker, a queue of/ })).toBeVisible();
  await inspect(page, "appliance");

  await page.getByRole("link", { name: "Network and access" }).click();
  await button(page, "Add interface").click();
  const added = page.getByRole("group", { name: /^interface/ }).last();
  await added.getByLabel("Kind").selectOption("VLAN");
  await added.getByLabel(/^Name/).fill("spare");
  await added.getByLabel(/^On/).fill("bond0");
  await added.getByLabel("VLAN id").fill("9");
  await added.getByLabel("Role").selectOption("inside");
  await added.getByLabel("Addresses").fill("10.6.0.2/24");
  await page.keyboard.press("Enter");
  await inspect(page, "appliance-settings");
  await button(page, "Save and review").click();
  await button(page, "Apply").click();
  await button(page, "Confirm").click();
  await expect(page.getByRole("timer")).toHaveCount(0);

  await menu(page, "Appliance").click();
  await expect(page.getByRole("row", { name: /^spare up .*10\.6\.0\.2\/24/ })).toBeVisible();
});

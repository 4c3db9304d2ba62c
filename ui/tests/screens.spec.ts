import AxeBuilder from "@axe-core/playwright";
import type { Locator, Page } from "@playwright/test";
import { button, event, expect, INJECTION, menu, signIn, test } from "./fixtures";
import { fill, screens } from "./shop";

for (const colorScheme of ["light", "dark"] as const) {
  test(`every screen is accessible and fits 1024 px, in ${colorScheme}`, async ({ page, weir }) => {
    await page.emulateMedia({ colorScheme });
    await fill(weir, 1000);
    await signIn(page, weir, "admin");
    await expect(page.locator("html")).toHaveAttribute("data-mantine-color-scheme", colorScheme);
    // The schemes differ only in their colours.
    const runOnly = colorScheme === "dark" ? ["color-contrast", "link-in-text-block"] : undefined;
    for await (const name of screens(page, weir)) {
      const { violations } = await new AxeBuilder({ page })
        .setLegacyMode()
        .options({ resultTypes: ["violations"], runOnly })
        .analyze();
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect
        .soft(
          serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`)),
          name,
        )
        .toEqual([]);
      expect
        .soft(await page.evaluate("document.documentElement.scrollWidth"), name)
        .toBeLessThanOrEqual(1024);
    }
  });
}

async function tabTo(page: Page, target: Locator) {
  await expect(target).toBeVisible();
  for (let presses = 0; presses < 60; presses++) {
    if (await target.evaluate((it) => it === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  throw new Error(`the Tab key does not reach ${target}`);
}

test("a false positive is tuned and rolled back by keyboard alone", async ({ page, weir }) => {
  const request = { uri: `/?q=${INJECTION}` };
  await weir.configure();
  await weir.send(request);
  await event(weir);
  await signIn(page, weir, "operator");
  async function press(...targets: Locator[]) {
    for (const target of targets) {
      await tabTo(page, target);
      await page.keyboard.press("Enter");
    }
  }

  await press(page.getByRole("link", { name: /^SQL injection/ }), page.getByRole("table").getByRole("link"));
  await press(button(page, "This is a false positive"), button(page, "Apply the exclusion"));
  await expect(page.getByText("The exclusion is in force")).toBeVisible();
  expect(await weir.send(request)).toBe(200);
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await press(menu(page, "Changes"), button(page, "Roll back to revision 2"), button(page, "Roll back"));
  await expect(page.getByRole("row", { name: /^4 in force/ })).toBeVisible();
  expect(await weir.send(request)).toBe(403);
});

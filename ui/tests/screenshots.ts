// `make screenshots`: each screen into target/screenshots, and the README's picture.

import { join } from "node:path";
import { loaded, signIn, test } from "./fixtures";
import { ROOT } from "./instance";
import { fill, screens } from "./shop";

/** How long traffic is sent for. The README's picture shows five minutes. */
const SECONDS = Number(process.env.TRAFFIC_SECONDS ?? 300);

test("screenshots", async ({ page, weir }) => {
  test.setTimeout(1000 * (SECONDS + 600));
  await fill(weir, 100 * SECONDS, SECONDS);
  await page.setViewportSize({ width: 1440, height: 1110 });
  await signIn(page, weir, "admin", "/?range=5m");
  await loaded(page);
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(ROOT, "docs/dashboard.png") });

  await page.setViewportSize({ width: 1024, height: 768 });
  for await (const name of screens(page, weir)) {
    // A picture of more than the window would show the menu and the forms' footers half-way down.
    const height = await page.evaluate<number>("document.documentElement.scrollHeight");
    await page.setViewportSize({ width: 1024, height: Math.min(height, 1600) });
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      await page.locator(`html[data-mantine-color-scheme=${colorScheme}]`).waitFor();
      await page.screenshot({
        path: join(ROOT, `target/screenshots/${colorScheme}/${name}.png`),
        animations: "disabled",
      });
    }
    await page.setViewportSize({ width: 1024, height: 768 });
  }
});

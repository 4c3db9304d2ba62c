import { button, expect, field, INJECTION, loaded, menu, signIn, test } from "./fixtures";

const ATTACK = { uri: `/?q=${INJECTION}` };

test.beforeEach(({ weir }) => weir.configure());

test("a rollback shows its diff and restores the verdict", async ({ page, weir }) => {
  await weir.configure({ mode: "detect" });
  expect(await weir.send(ATTACK)).toBe(200);
  await signIn(page, weir, "operator", "/changes");
  await button(page, "Roll back to revision 2").click();
  await expect(page.getByRole("dialog")).toContainText('-mode = "detect"');
  await button(page, "Roll back").click();
  await expect(page.getByRole("row", { name: /^4 in force.*operator/ })).toBeVisible();
  expect(await weir.send(ATTACK)).toBe(403);
});

test("a change on trial counts down until it is confirmed", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/policies/shop");
  await field(page, "Mode").selectOption("detect");
  await button(page, "Save and review").click();
  await field(page, "Once it is applied").selectOption("600");
  await button(page, "Apply").click();
  await menu(page, "Dashboard").click();
  await expect(page.getByRole("timer")).toHaveText(/^[5-9]:\d\d$/);
  await button(page, "Confirm").click();
  await expect(page.getByRole("timer")).toHaveCount(0);
  expect((await weir.api("GET", "/status")).revision).toMatchObject({ number: 3, unconfirmed: null });
});

test("a site is added with a new certificate, and a fault is shown at its field", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/certificates");
  await button(page, "Make a self-signed one").click();
  await field(page, "Name").fill("blog");
  await field(page, "Host names").fill("blog.example.test");
  await button(page, "Make it").click();
  await expect(page.getByRole("row", { name: /blog\.example\.test/ })).toBeVisible();

  await menu(page, "Sites").click();
  await page.getByRole("link", { name: "Add a site" }).click();
  await field(page, "Name").fill("blog");
  await field(page, "Address and port").fill("no address");
  await field(page, "TLS").check();
  await field(page, "Certificate").selectOption("blog");
  await field(page, "URL").fill(weir.origin);
  await button(page, "Save and review").click();
  await expect(field(page, "Address and port")).toHaveAttribute("aria-invalid", "true");
  await field(page, "Address and port").fill(`${weir.host}:18443`);
  await button(page, "Save and review").click();
  await button(page, "Apply").click();
  await expect(page.getByText("Revision 3 is in force.")).toBeVisible();
  const response = await page.request.get(`https://${weir.host}:18443${ATTACK.uri}`, {
    ignoreHTTPSErrors: true,
  });
  expect(response.status()).toBe(403);
});

test("what others apply while a form is open or a change is pending is kept", async ({ page, weir }) => {
  const denied = (deny_addresses: string[], rest = {}) => weir.configure({ deny_addresses }, rest);
  await signIn(page, weir, "operator", "/policies/shop?tab=limits");
  await denied(["203.0.113.1"]);
  await expect(page.getByText("203.0.113.1")).toBeVisible();
  await field(page, "Denied addresses").fill("203.0.113.2");
  await page.keyboard.press("Enter");
  await denied(["203.0.113.3"]);
  await button(page, "Save and review").click();
  await expect(button(page, "Apply")).toBeVisible();
  const noticed = page.waitForResponse((it) => it.url().endsWith("/config") && it.headers().etag === '"5"');
  await denied(["203.0.113.3"], { events: { retention_days: 90 } });
  await (await noticed).finished();
  await expect(page.getByRole("row", { name: /^5 in force/ })).toBeVisible();
  await loaded(page);
  await button(page, "Apply").click();
  await expect(page.getByText("Revision 6 is in force.")).toBeVisible();

  const { policies, events } = await weir.api("GET", "/config");
  expect(policies.shop.deny_addresses.join(" ")).toMatch(/^203\.0\.113\.2\S* 203\.0\.113\.3\S*$/);
  expect(events.retention_days).toBe(90);
});

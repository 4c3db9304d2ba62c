import { button, event, expect, field, INJECTION, loaded, menu, signIn, test } from "./fixtures";
import { PASSWORD } from "./instance";

test.beforeEach(({ weir }) => weir.configure());

test("a viewer cannot edit", async ({ page, weir }) => {
  await weir.send({ uri: `/?q=${INJECTION}` });
  await signIn(page, weir, "viewer", "/policies/shop");
  await expect(field(page, "Mode")).toBeDisabled();
  await expect(button(page, "Save and review")).toHaveCount(0);
  await expect(menu(page, "Users")).toHaveCount(0);

  await page.goto("/sites/shop");
  await expect(field(page, "URL")).toBeDisabled();
  await page.goto("/changes");
  await expect(button(page, "Diff of revision 1")).toBeVisible();
  await expect(page.getByRole("button", { name: "Roll back" })).toHaveCount(0);
  await page.goto(`/events/${(await event(weir)).id}`);
  await button(page, "This is a false positive").click();
  await expect(page.getByText("An operator can apply this.")).toBeVisible();
  await expect(button(page, "Apply the exclusion")).toHaveCount(0);
  await page.goto("/users");
  await expect(page.getByText("This screen takes the role admin")).toBeVisible();

  const { csrf_token } = await (await page.request.get("/api/v1/session")).json();
  const forced = await page.request.post("/api/v1/config/rollback", {
    headers: { "X-CSRF-Token": csrf_token },
  });
  expect(await forced.json()).toMatchObject({ status: 403, detail: expect.stringContaining("operator") });
});

test("edits outlast the end of a session, and signing out ends it", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/policies/shop");
  await field(page, "Mode").selectOption("detect");
  await page.context().clearCookies();
  const dialog = page.getByRole("dialog", { name: "Your session has ended" });
  await expect(dialog).toBeVisible();
  await field(page, "Password").fill(PASSWORD);
  await button(page, "Sign in").click();
  await button(page, "Save and review").click();
  await expect(page.getByRole("region", { name: "Pending change" })).toContainText('+mode = "detect"');

  await button(page, "Sign out").click();
  await page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in to Weir" })).toBeVisible();
  expect((await page.request.get("/api/v1/status")).status()).toBe(401);
});

test("a tab can still save after another has begun a new session", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/policies/shop");
  await field(page, "Mode").selectOption("detect");
  const again = await page.request.post("/api/v1/session", {
    data: { name: "operator", password: PASSWORD },
  });
  expect(again.ok()).toBe(true);
  await button(page, "Save and review").click();
  await expect(button(page, "Apply")).toBeVisible();
});

test("the console says so when Weir is gone", async ({ page, weir }) => {
  await signIn(page, weir, "viewer");
  await loaded(page);
  await weir.stop();
  await expect(page.getByRole("alert")).toContainText("Weir cannot be reached.");
});

test("an administrator adds a user and a token, takes a backup, and finds it all in the audit trail", async ({
  page,
  weir,
}) => {
  await signIn(page, weir, "admin", "/users");
  await button(page, "Add a user").click();
  await field(page, "Name").fill("night-shift");
  await field(page, "Password").fill(PASSWORD);
  await button(page, "Save").click();
  await expect(page.getByRole("row", { name: /night-shift viewer/ })).toBeVisible();

  await menu(page, "Tokens").click();
  await button(page, "Make a token").click();
  await field(page, "What it is for").fill("monitoring");
  await page.keyboard.press("Enter");
  const token = await field(page, "Token").inputValue();
  expect((await fetch(`${weir.url}/metrics`, { headers: { Authorization: `Bearer ${token}` } })).status).toBe(
    200,
  );

  await page.goto("/backup");
  await field(page, "Passphrase").fill(PASSWORD);
  await field(page, "The same again").fill(PASSWORD);
  const download = page.waitForEvent("download");
  await page.keyboard.press("Enter");
  expect(await (await download).failure()).toBeNull();

  await menu(page, "Audit trail").click();
  for (const name of ["night-shift", "monitoring", "backup"])
    await expect(page.getByRole("table")).toContainText(name);
});

import { button, expect, field, INJECTION, menu, signIn, test } from "./fixtures";

test.beforeEach(({ weir }) => weir.configure());

test("a change of pruning level takes effect, and shows what it removes", async ({ page, weir }) => {
  const php = { uri: "/?q=%24_SERVER" };
  expect(await weir.send(php)).toBe(403);
  await signIn(page, weir, "operator", "/policies/shop?tab=pruning");
  await expect(page.getByRole("radio", { name: /^Exact.*\d+ rules, \d+ left out/ })).toBeChecked();
  await page.getByRole("radio", { name: /^Stack/ }).check();
  await field(page, "The site does not run").fill("language-php");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  await button(page, "Save and review").click();

  const pending = page.getByRole("region", { name: "Pending change" });
  await expect(pending).toContainText('+pruning = "stack"');
  await button(page, "Preview on recent traffic").click();
  await expect(pending).toContainText(`GET ${php.uri}`);
  expect(await weir.send(php)).toBe(403);
  await button(page, "Apply").click();
  await expect(page.getByText("Revision 3 is in force.")).toBeVisible();
  expect([await weir.send(php), await weir.send({ uri: `/?q=${INJECTION}` })]).toEqual([200, 403]);

  await page.goto("/policies/shop?tab=pruning");
  await expect(page.getByRole("table", { name: "Removed rules" })).toContainText("language-php");
});

test("each paranoia level is measured on recent traffic", async ({ page, weir }) => {
  await weir.configure({}, { learner: { window_seconds: 1 } });
  const punctuated = { uri: "/?q=really%3F!" };
  async function sampled() {
    expect(await weir.send(punctuated)).toBe(200);
    return (await weir.api("GET", "/policies/shop/paranoia")).levels[0].requests;
  }
  await expect.poll(sampled).toBeGreaterThan(0);
  await signIn(page, weir, "operator", "/policies/shop");
  await button(page, "Measure on recent traffic").click();
  await expect(page.getByRole("radio", { name: /^Level 1.*s a request 0 of \d+ blocked/ })).toBeChecked();
  await expect(page.getByRole("radio", { name: /^Level 4.*s a request (\d+) of \1 blocked/ })).toBeVisible();
});

test("the editor shows the parser's error in its place", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/policies/shop?tab=custom");
  const editor = page.getByRole("textbox", { name: "Before the rule set" });
  const rule = (operator: string) => `# Ours\nSecRule ARGS "@${operator} zebra" "id:1000,phase:1,deny"`;
  await editor.fill(rule("contians"));
  await expect(page.getByRole("alert")).toContainText(/Line 2, column \d+: .*contians/);
  await expect(page.locator(".cm-lintRange-error").first()).toContainText("contians");

  await editor.press("Control+A");
  await editor.press("Backspace");
  await editor.fill(rule("contains"));
  await expect(page.getByRole("alert")).toHaveCount(0);
  await button(page, "Save and review").click();
  await button(page, "Apply").click();
  await expect(page.getByText("Revision 3 is in force.")).toBeVisible();
  expect(await weir.send({ uri: "/?q=zebra" })).toBe(403);
});

test("the rule browser finds a rule and shows its text", async ({ page, weir }) => {
  await signIn(page, weir, "viewer", "/policies/shop?tab=rules");
  await page.getByLabel("Search the rules").fill("detectsqli");
  await button(page, "942100").click();
  await expect(page.getByRole("dialog")).toContainText("@detectSQLi");
});

test("leaving with unsaved edits asks first", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/policies/shop");
  await field(page, "Mode").selectOption("detect");
  await menu(page, "Sites").click();
  await button(page, "Stay").click();
  await expect(field(page, "Mode")).toHaveValue("detect");

  const asked = page.waitForEvent("dialog");
  await page.evaluate("setTimeout(() => location.reload())");
  expect((await asked).type()).toBe("beforeunload");
  await (await asked).dismiss();

  await menu(page, "Sites").click();
  await button(page, "Leave").click();
  await expect(page.getByRole("row", { name: /shop.*block/ })).toBeVisible();
});

test("a fault opens the tab that it is on", async ({ page, weir }) => {
  await signIn(page, weir, "operator", "/policies/shop?tab=limits");
  await field(page, "Arguments").fill("1.5");
  await page.getByRole("tab", { name: "General" }).click();
  await button(page, "Save and review").click();
  await expect(field(page, "Arguments")).toHaveAttribute("aria-invalid", "true");
  await expect(page.getByRole("alert")).toContainText(/^policies\.shop\.limits\.arguments: .*1\.5/);
});

import { test as base, expect, type Page } from "@playwright/test";
import { Instance, PASSWORD } from "./instance";

export { expect };

export const INJECTION = encodeURIComponent("1' OR '1'='1");

/** Each test has an instance of its own, and fails if a page crashes, breaks its CSP or asks another host. */
export const test = base.extend<{ weir: Instance }>({
  async weir({}, use) {
    const weir = new Instance();
    try {
      await weir.start();
      await use(weir);
    } finally {
      await weir.remove();
    }
  },
  baseURL: ({ weir }, use) => use(weir.url),
  async page({ page, weir }, use) {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Content Security Policy/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (asked) => new URL(asked.url()).origin === weir.url || faults.push(asked.url()));
    await use(page);
    expect(faults).toEqual([]);
  },
});

/** Makes a user named after the role, and opens `path` as them. */
export async function signIn(page: Page, weir: Instance, role: string, path = "/") {
  for (const name of new Set(["admin", role]))
    await weir.api("POST", "/users", { name, role: name, password: PASSWORD });
  await page.goto(path);
  await page.getByLabel("Name").fill(role);
  await field(page, "Password").fill(PASSWORD);
  await button(page, "Sign in").click();
  await expect(page.getByRole("navigation", { name: "Screens" })).toBeVisible();
}

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

/** By its label, which may have the star of a required field. */
export const field = (page: Page, label: string) =>
  page.getByLabel(new RegExp(`^${label}( \\*)?$`)).and(page.locator("input, select, textarea"));

export const menu = (page: Page, name: string) => page.getByRole("navigation").getByRole("link", { name });

/** Until the page has its title, and waits for nothing. */
export async function loaded(page: Page) {
  await expect(page.getByRole("heading", { level: 1 })).toBeAttached();
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
}

/** The newest event that meets the filter, once there is one. */
export async function event(weir: Instance, filter = "") {
  const newest = async () => (await weir.api("GET", `/events?${filter}`)).events[0];
  await expect.poll(newest).toBeTruthy();
  return newest();
}

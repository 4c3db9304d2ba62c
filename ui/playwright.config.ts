import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const onPath = process.env.PATH?.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);

export default defineConfig({
  testDir: "tests",
  outputDir: "../target/ui-tests",
  forbidOnly: true,
  reporter: "list",
  workers: 2,
  fullyParallel: true,
  // These are for a hang. The first instance compiles the rules while the other waits.
  timeout: 300_000,
  expect: { timeout: 90_000 },
  use: {
    viewport: { width: 1024, height: 768 },
    actionTimeout: 90_000,
    screenshot: "only-on-failure",
    contextOptions: { reducedMotion: "reduce" },
    launchOptions: {
      executablePath: process.env.CHROMIUM ?? onPath,
      args: ["--disable-gpu", "--disable-quic"],
    },
  },
  projects: [
    { name: "tests", testMatch: "*.spec.ts" },
    { name: "screenshots", testMatch: "screenshots.ts" },
    { name: "appliance", testMatch: "appliance.ts" },
  ],
});

import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

export default defineConfig({
  resolve: { alias: { "@": fileURLToPath(new URL("src", import.meta.url)) } },
  // The server puts a new one in its place in each response.
  html: { cspNonce: "WEIR_NONCE" },
  build: {
    // The Content-Security-Policy allows no data: URL.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    rollupOptions: {
      onwarn: (warning, warn) =>
        warning.code === "MODULE_LEVEL_DIRECTIVE" || warning.code === "SOURCEMAP_ERROR" || warn(warning),
    },
  },
  server: { proxy: { "/api": process.env.WEIR_URL ?? "http://127.0.0.1:9180" } },
});

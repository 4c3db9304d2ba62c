import { createTheme, type CSSVariablesResolver } from "@mantine/core";

/** Lets libraries add style sheets under the Content-Security-Policy. */
export const NONCE = document.querySelector<HTMLElement>("meta[property=csp-nonce]")?.nonce ?? "";

/** Mantine names its axis, and the grid has lines only if it names the same. */
const CHART = { defaultProps: { gridProps: { yAxisId: "left" } } };

export const theme = createTheme({
  primaryColor: "indigo",
  primaryShade: 8,
  defaultRadius: "md",
  fontFamily: "'Inter Variable', system-ui, sans-serif",
  headings: { fontWeight: "600" },
  respectReducedMotion: true,
  colors: {
    dark: [
      "#e3e6ee",
      "#b9bfce",
      "#9aa2b5",
      "#6c7489",
      "#363c4d",
      "#2a2f3e",
      "#222634",
      "#191c27",
      "#12141d",
      "#0c0e14",
    ],
  },
  components: {
    AreaChart: CHART,
    BarChart: CHART,
    LineChart: CHART,
    Checkbox: { defaultProps: { radius: "sm" } },
    FileInput: {
      defaultProps: { placeholder: "Choose a file…" },
      styles: { placeholder: { color: "var(--mantine-color-dimmed)" } },
    },
    TagsInput: { styles: { inputField: { minWidth: 40 } } },
    CloseButton: { defaultProps: { "aria-label": "Close" } },
    Modal: { defaultProps: { centered: true } },
    NumberInput: { defaultProps: { hideControls: true } },
    Text: { defaultProps: { size: "sm" } },
  },
});

/** Mantine's own greys and reds are too faint for small text. */
export const colours: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--mantine-color-dimmed": "#5b6475",
    "--mantine-color-error": "#c42020",
    "--mantine-color-text": "#1a1f2e",
    "--canvas": "#f5f6fa",
    "--line": "#e3e6ee",
    "--good": "#13703b",
    "--warn": "#8a5200",
    "--bad": "#b91c1c",
    "--info": "#364fc7",
  },
  dark: {
    "--mantine-color-dimmed": "#a3abbd",
    "--mantine-color-error": "#ff9494",
    "--mantine-color-anchor": "#9db1ff",
    "--canvas": "#12141d",
    "--line": "#2a2f3e",
    "--good": "#6fdc9a",
    "--warn": "#f5c26b",
    "--bad": "#ff9c9c",
    "--info": "#a8b9ff",
  },
});

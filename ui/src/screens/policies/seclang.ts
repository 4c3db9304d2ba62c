import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { NONCE } from "@/theme";

/** Enough to colour by. What is right or wrong is for Weir's parser to say. */
const TOKENS: [RegExp, string | null][] = [
  [/^(Sec[A-Za-z]+|Include)\b/, "keyword"],
  [/^@[a-zA-Z\d]+/, "operator"],
  [/^[A-Z][A-Z_]+\b/, "variableName"],
  [/^[a-zA-Z]+(?=:)/, "propertyName"],
  [/^\w+|^./, null],
];

const language = StreamLanguage.define({
  token(stream) {
    if (stream.sol() && stream.match(/^\s*#.*/)) return "comment";
    return TOKENS.find(([pattern]) => stream.match(pattern))?.[1] ?? null;
  },
});

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--info)", fontWeight: "600" },
  { tag: tags.operator, color: "var(--bad)" },
  { tag: tags.variableName, color: "var(--good)" },
  { tag: tags.propertyName, color: "var(--warn)" },
  { tag: tags.comment, color: "var(--mantine-color-dimmed)" },
]);

const frame = EditorView.theme({
  "&": {
    border: "1px solid var(--mantine-color-default-border)",
    borderRadius: "8px",
    overflow: "hidden",
    fontSize: "0.8rem",
  },
  "&.cm-focused": { outline: "2px solid var(--info)" },
  ".cm-gutters": { background: "var(--canvas)", color: "var(--mantine-color-dimmed)", border: "none" },
  ".cm-cursor": { borderColor: "var(--mantine-color-text)" },
  ".cm-content": { caretColor: "var(--mantine-color-text)" },
  ".cm-placeholder": { color: "var(--mantine-color-dimmed)" },
  ".cm-tooltip": { background: "var(--mantine-color-body)" },
  // CodeMirror draws these with data: URLs, which the Content-Security-Policy refuses.
  ".cm-lintRange-error": { backgroundImage: "none", textDecoration: "underline wavy var(--bad)" },
  ".cm-lint-marker-error": { content: "normal", borderRadius: "50%", background: "var(--bad)" },
});

export const seclang: Extension = [
  language,
  syntaxHighlighting(colours),
  frame,
  EditorView.lineWrapping,
  EditorView.cspNonce.of(NONCE),
];

import type { ReactNode } from "react";

/** A unified diff, without the lines that name its files. */
export function Diff({ text }: { text: string }): ReactNode {
  const lines = text.trimEnd().split("\n").slice(2);
  return (
    <pre className="listing">
      {lines.length === 0 && "Nothing differs."}
      {lines.map((line, index) => {
        const tone = line.startsWith("+") ? "good" : line.startsWith("-") ? "bad" : undefined;
        return (
          <div key={index} data-tone={tone}>
            {line.startsWith("@@") ? index > 0 && "⋯" : line || " "}
          </div>
        );
      })}
    </pre>
  );
}

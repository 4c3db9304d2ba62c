/** Has the browser save a response's body, under the name that the response gives. */
export function save({ data, response }: { data?: Blob; response: Response }): void {
  const link = document.createElement("a");
  link.download = /"(.+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "weir";
  link.href = URL.createObjectURL(data as Blob);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

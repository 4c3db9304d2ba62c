import type { Schema } from "@/api/types";

export type Choices<Value extends string> = { value: Value; label: string }[];

export const MODES: Choices<Schema<"Mode">> = [
  { value: "block", label: "Block attacks" },
  { value: "detect", label: "Only detect them" },
  { value: "off", label: "Off" },
];

export const PRESETS: Choices<Schema<"Preset">> = [
  { value: "website", label: "Website: pages and forms" },
  { value: "api", label: "API: also PUT, PATCH, DELETE and gRPC" },
];

const CLASSES: Record<string, string> = {
  sqli: "SQL injection",
  xss: "Cross-site scripting",
  rce: "Remote code execution",
  lfi: "Local file inclusion",
  rfi: "Remote file inclusion",
  ssrf: "Request forgery",
  "injection-php": "PHP injection",
  "injection-generic": "Code injection",
  "reputation-scanner": "Scanner",
  protocol: "Protocol violation",
  disclosure: "Data leak",
  fixation: "Session fixation",
  generic: "Other",
};

export const className = (name: string): string => (Object.hasOwn(CLASSES, name) && CLASSES[name]) || name;

export const CAUSES: Record<Schema<"EventCause">, string> = {
  rules: "A rule matched",
  address: "The address is denied",
  country: "The country is denied",
  rate_limit: "A rate limit is used up",
  ban: "The client is banned",
  failure: "The request could not be handled",
};

import { useEffect, useState } from "react";
import { LIVE } from "@/api/status";
import type { Event } from "@/api/types";

const KEPT = 200;
/** In a flood, the screen is drawn no more often than this, in milliseconds. */
const PACE = 400;

export interface Tail {
  /** The newest first. */
  events: Event[];
  /** Whether older ones have had to go. */
  isFull: boolean;
  missed: number;
  isBroken: boolean;
}

const SILENT: Tail = { events: [], isFull: false, missed: 0, isBroken: false };

/** The events that meet the filters in `query`, as they happen. None while it is null. */
export function useTail(query: string | null): Tail {
  const [shown, show] = useState(SILENT);
  useEffect(() => {
    if (query === null) return;
    let tail = SILENT;
    function open(): EventSource {
      const source = new EventSource(`/api/v1/events/stream?${query}`);
      source.onopen = () => (tail = { ...tail, isBroken: false });
      source.onerror = () => (tail = { ...tail, isBroken: true });
      source.onmessage = ({ data }: MessageEvent<string>) => {
        const events = [JSON.parse(data) as Event, ...tail.events];
        tail = { ...tail, events: events.slice(0, KEPT), isFull: events.length > KEPT };
      };
      source.addEventListener("missed", ({ data }: MessageEvent<string>) => {
        tail = { ...tail, missed: tail.missed + (JSON.parse(data) as { events: number }).events };
      });
      return source;
    }
    let source = open();
    // A browser does not try again after a refusal, as when the session has ended.
    const retry = setInterval(() => source.readyState === EventSource.CLOSED && (source = open()), LIVE);
    const timer = setInterval(() => show(tail), PACE);
    return () => {
      clearInterval(timer);
      clearInterval(retry);
      source.close();
      show(SILENT);
    };
  }, [query]);
  return shown;
}

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18Z";

/** Strokes on a grid of 24. */
const PATHS = {
  overview: "M3 12h4l3-7 4 14 3-7h4",
  inbox: "M3 13h5l2 3h4l2-3h5M6 5h12l3 8v5a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1v-5Z",
  doctor: "M9.5 4h5v5.5H20v5h-5.5V20h-5v-5.5H4v-5h5.5Z",
  sessions: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4l3 2",
  chat: "M6 5h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H9l-5 4V7a2 2 0 0 1 2-2Z",
  routes: "M3 12h5c4 0 3-6 7-6h5M8 12c4 0 3 6 7 6h5M17 3l3 3-3 3M17 15l3 3-3 3",
  skills: "M12 7c-2-2-5-2-9-2v13c4 0 7 0 9 2 2-2 5-2 9-2V5c-4 0-7 0-9 2Zm0 0v13",
  schedules: "M5 6h14a1 1 0 0 1 1 1v12a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1V7a1 1 0 0 1 1-1ZM4 11h16M8 3v4M16 3v4",
  board: "M5 4h14a1 1 0 0 1 1 1v14a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1V5a1 1 0 0 1 1-1ZM8 8v6M12 8v3M16 8v8",
  logs: "M4 6h1M9 6h11M4 12h1M9 12h8M4 18h1M9 18h10",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M15 5a2 2 0 1 0 0 4 2 2 0 0 0 0-4ZM9 15a2 2 0 1 0 0 4 2 2 0 0 0 0-4Z",
  check: "m5 12.5 4.5 4.5L19 7.5",
  close: "m6 6 12 12M18 6 6 18",
  ok: `${RING}M8 12.5l3 3 5-6`,
  info: `${RING}M12 11v5M12 8v.01`,
  error: `${RING}M12 7.5V13M12 16.5v.01`,
  warning: "M12 4 2.5 20h19ZM12 10v4M12 17v.01",
  clock: `${RING}M12 7v5l3 2`,
  cancel: `${RING}M6 6l12 12`,
  question: `${RING}M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3c-.7.4-1 .9-1 1.7M12 16.5v.01`,
  retry: "M20 12a8 8 0 1 1-2.5-5.8L20 8.5M20 4v4.5h-4.5",
  play: "M7 5v14l12-7Z",
  pause: "M8 5v14M16 5v14",
  stop: "M6 6h12v12H6Z",
  plus: "M12 5v14M5 12h14",
  send: "M21 3 3 10l7 4 4 7ZM10 14 21 3",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14ZM16 16l5 5",
  copy: "M9 9h11v11H9ZM5 15H4V4h11v1",
  left: "m14 6-6 6 6 6",
  right: "m10 6 6 6-6 6",
  child: "M6 4v7a3 3 0 0 0 3 3h10M15 10l4 4-4 4",
  menu: "M4 7h16M4 12h16M4 17h16",
  model: "M12 3c1 6 3 8 9 9-6 1-8 3-9 9-1-6-3-8-9-9 6-1 8-3 9-9Z",
  tool: "m5 7 5 5-5 5M13 17h6",
  file: "M6 3h8l5 5v13H6ZM14 3v5h5",
  sun: "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8ZM12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M17.5 17.5 19 19M5 19l1.5-1.5M17.5 6.5 19 5",
  moon: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10Z",
  screen: "M3 5h18v11H3ZM9 20h6M12 16v4",
  leave: "M10 4H5v16h5M10 12h11M17 8l4 4-4 4",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

/** A herald's staff and a message on its way, which together make a K. */
export function Mark() {
  return (
    <svg class="mark" viewBox="0 0 32 32" aria-hidden="true">
      <rect width="32" height="32" rx="8" />
      <path d="M10 8.5v15M17.5 13.5 14.5 16.5l7 7" />
      <circle cx="22" cy="9.5" r="2.6" />
    </svg>
  );
}

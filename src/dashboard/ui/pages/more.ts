import type { Page } from "../kit/index.ts";
import { Board } from "./board/board.tsx";
import { Chat } from "./chat/chat.tsx";
import { Doctor } from "./doctor.tsx";
import { Logs } from "./logs.tsx";
import { Routes } from "./routes.tsx";
import { Schedules } from "./schedules.tsx";
import { Sessions } from "./sessions.tsx";
import { Settings } from "./settings.tsx";
import { Skills } from "./skills.tsx";

export const morePages: Page[] = [
  { path: "doctor", title: "Doctor", icon: "doctor", group: "Watch", allProfiles: true, view: Doctor },
  { path: "logs", title: "Logs", icon: "logs", group: "Watch", view: Logs },
  { path: "chat", title: "Chat", icon: "chat", group: "Work", view: Chat },
  { path: "sessions", title: "Sessions", icon: "sessions", group: "Work", view: Sessions },
  { path: "schedules", title: "Schedules", icon: "schedules", group: "Work", view: Schedules },
  { path: "board", title: "Board", icon: "board", group: "Work", allProfiles: true, view: Board },
  { path: "routes", title: "Routes", icon: "routes", group: "Set up", view: Routes },
  { path: "skills", title: "Skills", icon: "skills", group: "Set up", view: Skills },
  { path: "settings", title: "Settings", icon: "settings", group: "Set up", view: Settings },
];

import { InboxPage } from "../inbox/inbox.tsx";
import type { Page } from "../kit/index.ts";
import { OverviewPage } from "../overview/overview.tsx";
import { Board } from "../pages/board/board.tsx";
import { Chat } from "../pages/chat/chat.tsx";
import { Doctor } from "../pages/doctor.tsx";
import { Logs } from "../pages/logs.tsx";
import { Routes } from "../pages/routes.tsx";
import { Schedules } from "../pages/schedules.tsx";
import { Sessions } from "../pages/sessions.tsx";
import { Settings } from "../pages/settings.tsx";
import { Skills } from "../pages/skills.tsx";

export const PAGES: Page[] = [
  { path: "", title: "Overview", icon: "overview", group: "Watch", allProfiles: true, view: OverviewPage },
  { path: "inbox", title: "Inbox", icon: "inbox", group: "Watch", allProfiles: true, view: InboxPage },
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

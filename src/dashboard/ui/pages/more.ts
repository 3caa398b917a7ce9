import type { Page } from "../kit/index.ts";
import { Chat } from "./chat/chat.tsx";
import { Doctor } from "./doctor.tsx";
import { Sessions } from "./sessions.tsx";

export const morePages: Page[] = [
  { path: "doctor", title: "Doctor", icon: "doctor", group: "Watch", allProfiles: true, view: Doctor },
  { path: "chat", title: "Chat", icon: "chat", group: "Work", view: Chat },
  { path: "sessions", title: "Sessions", icon: "sessions", group: "Work", view: Sessions },
];

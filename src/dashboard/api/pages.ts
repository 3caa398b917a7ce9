import { Hono } from "hono";
import type { DashboardEnv } from "../context.ts";
import { board } from "./board.ts";
import { doctor } from "./doctor.ts";
import { logs } from "./logs.ts";
import { routes } from "./routes.ts";
import { schedules } from "./schedules.ts";
import { chat, sessions } from "./sessions.ts";
import { settings } from "./settings.ts";
import { skills } from "./skills.ts";

/** The routes of every page but Overview and Inbox, under `/api`. */
export const pages = new Hono<DashboardEnv>()
  .route("/doctor", doctor)
  .route("/sessions", sessions)
  .route("/chat", chat)
  .route("/routes", routes)
  .route("/skills", skills)
  .route("/schedules", schedules)
  .route("/board", board)
  .route("/logs", logs)
  .route("/settings", settings);

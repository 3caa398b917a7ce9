import { Hono } from "hono";
import type { DashboardEnv } from "../context.ts";
import { doctor } from "./doctor.ts";
import { chat, sessions } from "./sessions.ts";

/** The routes of every page but Overview and Inbox, under `/api`. */
export const pages = new Hono<DashboardEnv>()
  .route("/doctor", doctor)
  .route("/sessions", sessions)
  .route("/chat", chat);

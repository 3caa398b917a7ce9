import { Hono } from "hono";
import type { DashboardEnv } from "../context.ts";

/** The routes of every page but Overview and Inbox, under `/api`. */
export const pages = new Hono<DashboardEnv>();

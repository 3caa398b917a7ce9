import type { Entries } from "./entry.ts";

export const CHANNELS = {
  "channel.failed": {
    level: "error",
    title: "A channel is switched on and is not receiving",
    cause: "It could not start, or it ended by itself. The gateway starts it again, at least once a minute.",
    remedy: "Mend what the evidence names. `kerux logs --level error` has any stack.",
  },
  "pairing.unreadable": {
    level: "error",
    title: "A pairing file cannot be used",
    cause: "Paired users may be turned away, and nobody can be paired. Hermes takes such a file for an empty one.",
    remedy: "Mend the file that the evidence names, or its owner and mode. Deleting it forgets whoever is in it.",
  },
  "github.token_invalid": {
    level: "error",
    title: "GitHub has no valid token",
    cause: "It is missing, refused, or may not write comments.",
    remedy: "Set GITHUB_TOKEN in .env. Owed replies then go out by themselves.",
  },
  "delivery.failing": {
    level: "error",
    title: "Replies cannot be sent",
    cause: "The platform is failing, unreachable or limiting requests.",
    remedy: "They stay owed and are retried. `kerux inbox show ID` lists each try.",
  },
  "delivery.owed": {
    level: "warning",
    title: "Replies have been owed for a long time",
    cause: "They are answered, and their sending is not confirmed.",
    remedy: "See `kerux inbox list --state owed`.",
    yieldsTo: ["delivery.failing", "telegram.token_invalid", "github.token_invalid"],
  },
  "webhook.not_listening": {
    level: "error",
    title: "The webhook server cannot listen",
    cause: "Its port is taken, or its host is not an address of this machine.",
    remedy: "Stop whatever holds the port, or change platforms.webhook.extra.port, or WEBHOOK_PORT if that is set.",
  },
  "webhook.route_invalid": {
    level: "error",
    title: "A webhook route is shut",
    cause: "One of its keys cannot be used. In Hermes, that can stop the whole webhook server.",
    remedy: "Fix the key that `kerux config check` names.",
    yieldsTo: ["config.unset_variable"],
  },
  "webhook.subscriptions_invalid": {
    level: "error",
    title: "The subscriptions file cannot be read",
    cause: "webhook_subscriptions.json is not valid JSON. `hermes webhook subscribe` would overwrite it.",
    remedy: "Fix the JSON at the line shown.",
  },
  "webhook.script_failed": {
    level: "error",
    title: "A route's script or filter failed",
    cause: "The sender was answered 500, and may retry.",
    remedy: "Fix the cause shown, then run `kerux webhook test ROUTE`.",
  },
  "webhook.job_missing": {
    level: "error",
    title: "A route names a job that is not there",
    cause: "Its events are parked.",
    remedy: "Correct the route's `cron_job`, or create the job. Then run `kerux inbox retry --parked`.",
    yieldsTo: ["cron.jobs_invalid"],
  },
  "webhook.skill_missing": {
    level: "error",
    title: "A route names a skill that is not there",
    cause: "Its turns run without the skill.",
    remedy: "Restore the skill, or correct its name in the route. `kerux skills list --all` shows what is there.",
  },
  "webhook.skill_disabled": {
    level: "error",
    title: "A route names a disabled skill",
    cause: "Its turns run without the skill.",
    remedy: "Take the skill out of skills.disabled, or out of the route.",
  },
  "port.in_use": {
    level: "error",
    title: "A port is held by another process",
    cause: "The service that needs it could not bind.",
    remedy: "Stop that process or choose another port, then restart the service.",
    yieldsTo: ["service.failed", "service.restart_loop", "dashboard.stalled", "port.shared"],
  },
  "port.shared": {
    level: "warning",
    title: "Two servers are set to use one port",
    cause: "Only the first to start can have it.",
    remedy: "Give each its own port.",
    yieldsTo: ["webhook.not_listening"],
  },
} satisfies Entries;

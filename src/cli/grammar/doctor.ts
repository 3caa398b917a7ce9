import type { Command } from "commander";
import { COMPARE_FLAG, collect, define, JSON_FLAG, SAVE_FLAG } from "./define.ts";

export function addDoctor(program: Command): void {
  const doctor = define(program, () => import("../commands/doctor.ts"))(
    "doctor",
    "find, and with --fix repair, what is wrong with a Kerux or Hermes install",
    (m) => m.doctor,
  )
    .option("--fix", "show each repair and ask before making it")
    .option("-y, --yes", "do not ask")
    .option("--dry-run", "only show the repairs")
    .option("--restart", "with --fix: also restart failed and stuck services")
    .option("--undo", "restore the backups of the last --fix")
    .option("--deep", "check every page of large databases, and make one real call to each model")
    .option("--offline", "connect to nothing but the ledger")
    .option("--only <ids>", "only these findings or areas, separated by commas", collect)
    .option("--skip <ids>", "not these findings or areas", collect)
    .option("--report <file>", "also write a masked Markdown report")
    .option("--performance", "measure prompts, databases, logs, models and tools instead")
    .option(...SAVE_FLAG)
    .option(...COMPARE_FLAG)
    .option("-v, --verbose", "also show the evidence of what is only information")
    .option(...JSON_FLAG);
  define(doctor, () => import("../commands/explain.ts"))(
    "explain [id]",
    "print a finding's entry in the catalogue, or list an area or all of them",
    (m) => m.explain,
  ).option("--markdown", "print the whole catalogue as Markdown");
}

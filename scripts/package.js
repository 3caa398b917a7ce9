// Builds dist/, and adds what only a package needs. npm runs it for `npm pack` and for an install from git.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { bundled } from "./build.js";
import { licencesOf } from "./licences.js";

writeFileSync("dist/LICENSES.txt", licencesOf(bundled));
writeFileSync("dist/config.schema.json", execFileSync(process.execPath, ["bin/kerux", "config", "schema"]));

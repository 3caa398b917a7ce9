import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { runDoctor } from "../support/patient.js";
import { hasShared, SHARED, test } from "../support/world.js";
import { expectVerdict } from "./findings-table.js";

const FOLDER = join(SHARED, "field-files/config");

/** The faults that these configs really have. The rest have none. */
const FAULTS = {
  "v21-fallback-as-string.yaml": { id: "config.list_as_string", names: "fallback_providers" },
  "v33-sparse.yaml": { id: "config.list_as_string", names: ["agent.disabled_toolsets", "platform_toolsets.cli"] },
};
const KEYS = ["OPENROUTER", "TAVILY", "MISTRAL", "OPENCODE_GO", "AZURE_FOUNDRY"].map((name) => `${name}_API_KEY`);

test.skipIf(!hasShared).for(hasShared ? readdirSync(FOLDER) : ["each config"])(
  "%s, with its keys set and its programs installed, raises no false alarm",
  async (file, { home }) => {
    const text = readFileSync(join(FOLDER, file), "utf8").replace(/(?<=command: ["']?)(~|\/srv)\/example\//g, "");
    const variables = [...KEYS, ...Array.from(text.matchAll(/\$\{(\w+)\}/g), ([, name]) => name)];
    const valueFor = (name) => (name.endsWith("_URL") ? "http://127.0.0.1:1/v1" : "hush-0123456789abcdef");
    home.write("config.yaml", text).write("logs/agent.log", "");
    home.write(".env", [...new Set(variables)].map((name) => `${name}=${valueFor(name)}\n`).join(""));
    const { mcp_servers } = parse(text, { uniqueKeys: false });
    for (const { command } of Object.values(mcp_servers ?? {})) if (command) home.write(command, "");
    // Keeps this machine's systemd out of it.
    home.env.PATH = home.dir;
    expectVerdict(await runDoctor(home, "--offline"), FAULTS[file] ?? {});
  },
);

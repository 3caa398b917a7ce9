import { UserError } from "../base/errors.ts";
import { type Home, homeOf, isSetUp, listProfiles } from "../home/paths.ts";
import { loadSettings } from "../home/settings.ts";
import { createStarterHome, type StarterModel } from "../home/starter.ts";
import { providersWithKey } from "../models/keys.ts";

const FIRST_PORT = 8644;

/** Creates the home if neither Kerux nor Hermes has been set up there. Returns whether it did. */
export async function ensureHome(home: Home): Promise<boolean> {
  if (isSetUp(home)) return false;
  const { env } = loadSettings(home);
  const provider = providersWithKey(env).find(({ starterModel }) => starterModel);
  const model: StarterModel = { provider: provider?.id ?? "echo", model: provider?.starterModel ?? "dry-run" };
  await createStarterHome(
    home,
    model,
    /^\d{1,5}$/.test(env.WEBHOOK_PORT ?? "") ? Number(env.WEBHOOK_PORT) : unusedPort(home.root),
  );
  return true;
}

/** The first port from Hermes's default on that no other profile is set to use. */
function unusedPort(root: string): number {
  const taken = listProfiles(root).map((name) => webhookPort(homeOf(root, name)));
  let port = FIRST_PORT;
  while (taken.includes(port)) port++;
  return port;
}

function webhookPort(home: Home): number | undefined {
  try {
    const { enabled, extra } = loadSettings(home).config.platforms.webhook;
    return enabled ? extra.port : undefined;
  } catch (error) {
    // A profile with broken settings cannot start, and says so when it tries.
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

import { existsSync } from "node:fs";
import { UserError } from "../base/errors.ts";
import type { Problem } from "../base/findings.ts";
import type { Mapping } from "../base/records.ts";
import { createMask } from "../base/secrets.ts";
import { ofMember, reviewRoute } from "../channels/webhook/route-review.ts";
import { buildRoutes, type OpenRoute, type Route } from "../channels/webhook/routes.ts";
import { alertNotices } from "../health/alerts/targets.ts";
import { accessOf } from "../home/dashboard-access.ts";
import type { Notice } from "../home/layers.ts";
import { type Watched, watchSettings, watchSubscriptions } from "../home/live-settings.ts";
import { type Home, homeOf, listProfiles } from "../home/paths.ts";
import { type Settings, secretsIn } from "../home/settings.ts";
import { resolveModels } from "../models/resolve.ts";
import { loadNamed } from "../skills/bundles.ts";
import { SkillLibrary, skillRoots } from "../skills/library.ts";
import { skillProblems } from "../skills/render.ts";
import { toolsetNotices } from "../tools/choose.ts";
import { INLETS } from "./inlets.ts";

interface Snapshot {
  settings: Settings;
  routes: ReadonlyMap<string, Route>;
  notices: Notice[];
  /** The profiles that there were, if a route depends on them. */
  profiles: string | undefined;
}

/** All that a profile's files say, kept current. The gateway and the commands read it the same way. */
export class Setup {
  readonly #skills = new Map<string, SkillLibrary>();
  readonly #settings: Watched<Settings>;
  readonly #subscriptions: Watched<Mapping>;
  readonly #siblings = new Map<string, Setup>();
  #snapshot: Snapshot;

  /** @throws UserError when the settings cannot be read. */
  constructor(readonly home: Home) {
    this.#settings = watchSettings(home);
    this.#subscriptions = watchSubscriptions(home);
    this.#snapshot = this.#join();
  }

  get settings(): Settings {
    return this.#snapshot.settings;
  }

  get routes(): ReadonlyMap<string, Route> {
    return this.#snapshot.routes;
  }

  get openRoutes(): OpenRoute[] {
    return [...this.routes.values()].filter((route) => route.state === "open");
  }

  skillsFor(platform: string): SkillLibrary {
    const library = this.#skills.get(platform) ?? new SkillLibrary(() => this.settings, platform);
    this.#skills.set(platform, library);
    return library;
  }

  /** A profile of the same home as it is now, whichever process serves it. Undefined while its files cannot be read. */
  sibling(profile: string): Setup | undefined {
    if (profile === this.home.profile) return this;
    try {
      const setup = this.#siblings.get(profile) ?? new Setup(homeOf(this.home.root, profile));
      this.#siblings.set(profile, setup);
      setup.refresh();
      return setup;
    } catch (error) {
      // That profile's own gateway, and the doctor, report it.
      if (error instanceof UserError) return undefined;
      throw error;
    }
  }

  /** Files that changed and could not be taken. Their last good reading stands. */
  get brokenFiles(): Problem[] {
    const faults = [
      ["config.yaml_invalid", "settings", this.#settings.fault],
      ["webhook.subscriptions_invalid", "webhook_subscriptions.json", this.#subscriptions.fault],
    ] as const;
    return faults.flatMap(([finding, subject, evidence]) => (evidence ? [{ finding, subject, evidence }] : []));
  }

  /** Returns whether any file changed. */
  refresh(): boolean {
    const { profiles } = this.#snapshot;
    const hasOtherProfiles = profiles !== undefined && profiles !== listProfiles(this.home.root).join();
    const changed = [this.#settings.refresh(), this.#subscriptions.refresh(), hasOtherProfiles].includes(true);
    if (changed) this.#snapshot = this.#join();
    return changed;
  }

  /** @param guests another profile's routes whose turns run with this profile's skills. */
  skillProblems(guests: readonly OpenRoute[] = []): Problem[] {
    const own = this.openRoutes.filter(({ profile }) => (profile ?? this.home.profile) === this.home.profile);
    const routes = [...own, ...guests.filter(({ panel }) => !panel)].filter(
      (route) => !route.deliver_only && !route.cron_job,
    );
    return routes.flatMap((route) => {
      if (!route.panel) return this.#missingSkills(route);
      return route.panel.profiles.flatMap((profile) => {
        const member = route.skills.length > 0 && this.sibling(profile);
        return member ? member.#missingSkills(route).map((problem) => ofMember(problem, profile)) : [];
      });
    });
  }

  #missingSkills({ name, skills }: OpenRoute): Problem[] {
    return skillProblems(loadNamed(this.skillsFor("webhook"), this.home, skills).loads, name);
  }

  /** Everything that is set and not honoured, or needed and not set. Worst first. */
  notices(): Notice[] {
    const { settings } = this;
    const all: Notice[] = [
      ...this.brokenFiles.map(({ evidence }): Notice => ({ level: "error", message: evidence })),
      ...settings.notices,
      ...resolveModels(settings).notices,
      ...this.#snapshot.notices,
      ...[...this.routes.values()].flatMap((route) => reviewRoute(route, settings)),
      ...[...INLETS.values()].flatMap((inlet) => inlet.notices?.(settings) ?? []),
      ...toolsetNotices(settings, this.openRoutes),
      ...alertNotices(settings),
      ...accessOf(settings).faults.map((message): Notice => ({ level: "warning", message })),
      ...this.#gatewayNotices(),
    ];
    const unique = new Map(all.map(({ level, message }) => [settings.mask(message), level]));
    const notices = Array.from(unique, ([message, level]): Notice => ({ level, message }));
    return (["error", "warning", "info"] as const).flatMap((level) =>
      notices.filter((notice) => notice.level === level),
    );
  }

  #join(): Snapshot {
    const read = this.#settings.value;
    const { routes, notices } = buildRoutes(read, this.#subscriptions.value);
    const secrets = [...read.secrets, ...secretsIn(this.#subscriptions.value)];
    const hasPanel = [...routes.values()].some(({ written }) => written.panel);
    const profiles = hasPanel ? listProfiles(this.home.root).join() : undefined;
    return { settings: { ...read, secrets, mask: createMask(secrets) }, routes, notices, profiles };
  }

  #gatewayNotices(): Notice[] {
    const { settings, home } = this;
    const { webhook } = settings.config.platforms;
    const warnings = [
      !existsSync(home.config) && `${home.config} does not exist, so only .env and the defaults apply.`,
      !webhook.enabled &&
        ["telegram", "photon", "api_server"].every((name) => INLETS.get(name)?.setup(settings) === undefined) &&
        "Webhooks are off, so nothing can reach this profile. Turn them on: kerux config set platforms.webhook.enabled true",
      webhook.enabled &&
        !webhook.extra.host &&
        "Webhooks are served on 127.0.0.1 only, where Hermes served all addresses. For senders on other machines: kerux config set platforms.webhook.extra.host 0.0.0.0",
      ...this.skillProblems().map(({ evidence }) => evidence),
      ...this.openRoutes.map(
        ({ name, profile = home.profile }) =>
          profile !== home.profile &&
          !settings.config.multiplex_profiles &&
          `Route "${name}" is for profile ${profile}, and needs multiplex_profiles: true.`,
      ),
    ];
    const infos = [
      ...skillRoots(settings)
        .slice(1)
        .map((root) => !existsSync(root) && `skills.external_dirs: ${root} does not exist.`),
    ];
    const as = (level: Notice["level"], messages: unknown[]): Notice[] =>
      messages.flatMap((message) => (typeof message === "string" ? [{ level, message }] : []));
    return [...as("warning", warnings), ...as("info", infos)];
  }
}

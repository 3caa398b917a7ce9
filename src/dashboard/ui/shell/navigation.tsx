import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Mark } from "../kit/icon.tsx";
import { Button, go, href, Icon, type Page, Select, useAddress, useProfile } from "../kit/index.ts";
import { me } from "../lib/api.ts";
import { ThemeSwitch } from "./theme.tsx";

const GROUPS: Page["group"][] = ["Watch", "Work", "Set up"];

function ProfileSwitch({ page }: { page: Page | undefined }) {
  const names = me.use()?.session?.profiles ?? [];
  const one = useProfile();
  const { query } = useAddress();
  if (names.length < 2 && !query.profile) return null;
  const all = page?.allProfiles ? [{ value: "", label: "All profiles" }] : [];
  return (
    <Select
      label="Profile"
      value={page?.allProfiles ? (query.profile ?? "") : one}
      choices={[...all, ...names.map((name) => ({ value: name, label: name }))]}
      onChange={(profile) => go(href([page?.path ?? ""], { profile }))}
    />
  );
}

interface NavigationProps {
  pages: Page[];
  current: Page | undefined;
  /** Beside the theme switch. */
  children?: ComponentChildren;
}

export function Navigation({ pages, current, children }: NavigationProps) {
  const [isOpen, setOpen] = useState(false);
  const address = useAddress();
  useEffect(() => setOpen(false), [address]);
  const groups = GROUPS.map((name) => ({ name, members: pages.filter(({ group }) => group === name) }));
  return (
    <header class="side-column">
      <div class="side">
        <div class="side-top">
          <a class="brand" href={href([])}>
            <Mark />
            Kerux
          </a>
          <Button
            kind="quiet"
            icon={isOpen ? "close" : "menu"}
            aria-expanded={isOpen}
            aria-controls="menu"
            onClick={() => setOpen(!isOpen)}
          >
            Menu
          </Button>
        </div>
        <div id="menu" class={isOpen ? "menu open" : "menu"}>
          <ProfileSwitch page={current} />
          <nav aria-label="Main">
            {groups.map(({ name, members }) => (
              <ul key={name} aria-label={name}>
                {members.map((page) => (
                  <li key={page.path}>
                    <a
                      href={href([page.path])}
                      aria-current={page === current ? "page" : undefined}
                      onClick={() => setOpen(false)}
                    >
                      <Icon name={page.icon} />
                      {page.title}
                    </a>
                  </li>
                ))}
              </ul>
            ))}
          </nav>
          <footer>
            <ThemeSwitch />
            {children}
          </footer>
        </div>
      </div>
    </header>
  );
}

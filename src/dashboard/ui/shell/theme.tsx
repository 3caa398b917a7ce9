import { Icon } from "../kit/icon.tsx";
import { sharedState } from "../lib/shared-state.ts";

const THEMES = [
  { name: "system", label: "System theme", icon: "screen" },
  { name: "light", label: "Light theme", icon: "sun" },
  { name: "dark", label: "Dark theme", icon: "moon" },
] as const;

const KEY = "kerux.theme";

/** A browser that blocks cookies refuses storage too, and must still get as far as the page that says so. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch (error) {
    if (error instanceof DOMException && error.name === "SecurityError") return undefined;
    throw error;
  }
}

const theme = sharedState(storage()?.getItem(KEY) ?? "system");
document.documentElement.dataset.theme = theme.get();

function choose(name: string): void {
  theme.set(name);
  document.documentElement.dataset.theme = name;
  storage()?.setItem(KEY, name);
}

export function ThemeSwitch() {
  const chosen = theme.use();
  return (
    <fieldset class="segments" aria-label="Theme">
      {THEMES.map(({ name, label, icon }) => (
        <button
          key={name}
          type="button"
          aria-label={label}
          title={label}
          aria-pressed={name === chosen}
          onClick={() => choose(name)}
        >
          <Icon name={icon} />
        </button>
      ))}
    </fieldset>
  );
}

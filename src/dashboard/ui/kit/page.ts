import type { ComponentType } from "preact";
import type { IconName } from "./icon.tsx";

export interface PageProps {
  /** The parts of the address after the page's own. */
  parts: string[];
  query: Record<string, string>;
}

export interface Page {
  /** The first part of its address. */
  path: string;
  title: string;
  icon: IconName;
  /** Where it stands in the navigation. */
  group: "Watch" | "Work" | "Set up";
  /** It can show all profiles together. Any other page shows the one that `useProfile` gives. */
  allProfiles?: true;
  view: ComponentType<PageProps>;
}

import type { SettingRow, SettingsView } from "../../api/settings.types.ts";
import {
  Card,
  Disclosure,
  Empty,
  Loaded,
  PageHeader,
  type PageProps,
  Prose,
  plural,
  setQuery,
  Tabs,
  useApi,
  useProfile,
} from "../kit/index.ts";
import { Filter, Pages, Remarks } from "./parts.tsx";

export function Settings({ query: { q, offset, show = "set" } }: PageProps) {
  const view = useApi<SettingsView>("/api/settings", {
    query: { profile: useProfile(), text: q, offset, show },
    every: 10_000,
  });
  const howToSet = view.data ? `${view.data.setCommand} changes a setting, and the gateway picks it up.` : "";
  return (
    <>
      <PageHeader title="Settings" lead={<Prose text={`Secrets are masked. ${howToSet}`} />} />
      <Loaded from={view}>
        {({ file, notices, settings, counts }) => {
          const infos = notices.filter(({ level }) => level === "info");
          const choices = [
            { value: "set", label: "Set by you", count: counts.set },
            { value: "all", label: "With defaults", count: counts.all },
          ];
          return (
            <>
              <Remarks remarks={notices.filter(({ level }) => level !== "info")} />
              {infos.length > 0 && (
                <Disclosure summary={`${plural(infos.length, "note")} for information`}>
                  <Remarks remarks={infos} />
                </Disclosure>
              )}
              {settings && (
                <div class="row">
                  <Filter label="Filter by key or value" value={q} />
                  <Tabs
                    small
                    label="Which settings"
                    value={show}
                    choices={choices}
                    onChange={(show) => setQuery({ show, offset: "" })}
                  />
                </div>
              )}
              <Card flush>
                {!settings ? (
                  <Empty
                    icon="error"
                    title="The settings cannot be read"
                  >{`Mend \`${file}\`, or see the doctor.`}</Empty>
                ) : settings.total === 0 ? (
                  <Empty icon="settings" title={q ? "No setting matches" : "Nothing is set"}>
                    {counts.all > 0 ? `See “With defaults”, which has ${counts.all}.` : "Try another word."}
                  </Empty>
                ) : (
                  <>
                    <ul class="list settings" aria-label="Settings">
                      {settings.items.map((row) => (
                        <Setting key={row.key} row={row} />
                      ))}
                    </ul>
                    <Pages page={settings} />
                  </>
                )}
              </Card>
            </>
          );
        }}
      </Loaded>
    </>
  );
}

function Setting({ row: { key, value, source } }: { row: SettingRow }) {
  return (
    <li>
      {/* A long key breaks after a dot. */}
      <strong class="mono">{key.split(/(?<=\.)/).flatMap((part, at) => [part, <wbr key={at} />])}</strong>
      {value === "" ? <span class="muted">empty</span> : <span class="mono lines">{value}</span>}
      <span class="muted small lines">{source}</span>
    </li>
  );
}

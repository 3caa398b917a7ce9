import { useState } from "preact/hooks";
import type { SkillDetail, SkillGroup, SkillList, SkillRow } from "../../api/skills.types.ts";
import {
  Badge,
  Card,
  Code,
  type Column,
  capital,
  Empty,
  Facts,
  href,
  Loaded,
  Markdown,
  Notice,
  PageHeader,
  type PageProps,
  plural,
  setQuery,
  Table,
  Tabs,
  type Tone,
  useApi,
  useProfile,
} from "../kit/index.ts";
import { Filter, Pages, Warnings } from "./parts.tsx";

const TONES: Partial<Record<SkillRow["state"], Tone>> = { enabled: "good", empty: "bad", unreadable: "bad" };
const GROUPS: [SkillGroup, string][] = [
  ["all", "All"],
  ["enabled", "Enabled"],
  ["off", "Off"],
  ["faulty", "Faulty"],
];
const FORMS = [
  { value: "read", label: "Formatted" },
  { value: "source", label: "Source" },
];

const State = ({ state }: Pick<SkillRow, "state">) => <Badge tone={TONES[state] ?? "plain"}>{capital(state)}</Badge>;

function SkillCell({ name, path, state, reason, warnings: [warning], description }: SkillRow) {
  const tone = TONES[state] === "bad" ? "bad" : warning && !reason ? "warn" : "plain";
  return (
    <>
      <a class="row-link" href={href(["skills", name], { path: state === "enabled" ? "" : path })}>
        {name}
      </a>
      <p class={`clip two small toned ${tone}`}>{reason ? capital(reason) : (warning ?? description)}</p>
    </>
  );
}

const COLUMNS: Column<SkillRow>[] = [
  { title: "Skill", kind: "main", cell: (skill) => <SkillCell {...skill} /> },
  { title: "State", phone: "bare", cell: ({ state }) => <State state={state} /> },
  { title: "Category", phone: "bare", cell: ({ category }) => category },
];

export function Skills({ parts: [name], query }: PageProps) {
  return name ? <Skill key={name} name={name} path={query.path} /> : <List query={query} />;
}

function List({ query: { q, offset, show = "all" } }: Pick<PageProps, "query">) {
  const list = useApi<SkillList>("/api/skills", { query: { profile: useProfile(), text: q, offset, show } });
  const choices = GROUPS.map(([value, label]) => ({ value, label, count: list.data?.counts[value] }));
  return (
    <>
      <PageHeader title="Skills" lead="Instructions that the agent loads when it needs them.">
        <Filter label="Filter skills" value={q} />
      </PageHeader>
      <Warnings texts={list.data?.missing ?? []} />
      <Tabs<string>
        label="Which skills"
        value={show}
        choices={choices}
        onChange={(show) => setQuery({ show, offset: "" })}
      />
      <Loaded from={list}>
        {({ skills, counts }) => (
          <Card flush>
            {skills.total > 0 ? (
              <Table label="Skills" columns={COLUMNS} rows={skills.items} keyOf={({ path }) => path} />
            ) : q || counts.all > 0 ? (
              <Empty icon="skills" title="No skill matches" />
            ) : (
              <Empty icon="skills" title="No skills yet">
                A skill is a folder under `skills/` that holds a `SKILL.md`. `kerux skills install` adds one.
              </Empty>
            )}
            <Pages page={skills} />
          </Card>
        )}
      </Loaded>
    </>
  );
}

function Skill({ name, path }: { name: string; path: string | undefined }) {
  const detail = useApi<SkillDetail>(`/api/skills/${encodeURIComponent(name)}`, {
    query: { profile: useProfile(), path },
  });
  const [form, setForm] = useState("read");
  const { data } = detail;
  return (
    <>
      <PageHeader
        title={name}
        badge={data && <State state={data.state} />}
        lead={data?.description}
        back={{ href: href(["skills"]), label: "Skills" }}
      />
      <Loaded from={detail}>
        {({ state, reason, warnings, path, category, characters, files, content }) => (
          <>
            {reason && (
              <Notice
                tone={TONES[state] ?? "plain"}
                title={TONES[state] ? "It cannot be loaded" : "The agent is not offered it"}
              >
                {capital(reason)}
              </Notice>
            )}
            <Warnings texts={warnings} />
            <Card>
              <Facts
                items={[
                  [
                    "File",
                    <span key="path" class="mono">
                      {path}
                    </span>,
                  ],
                  ["Category", category],
                  ["Size", content && plural(characters, "character")],
                  ["Other files", files.join(", ")],
                ]}
              />
            </Card>
            {content && (
              <Card
                title="SKILL.md"
                actions={<Tabs small label="Form" value={form} choices={FORMS} onChange={setForm} />}
              >
                {form === "source" ? (
                  <Code text={content} />
                ) : (
                  <Markdown text={content.replace(/^---\r?\n.*?\n---\s/s, "")} />
                )}
              </Card>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

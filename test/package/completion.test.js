import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../support/world.js";

/** What is typed, and the line after Tab. Each has one answer, but for those that must stay as they are. */
const CASES = [
  ["kerux gatew", "kerux gateway"],
  ["kerux gateway rest", "kerux gateway restart"],
  ["kerux gateway run --dash", "kerux gateway run --dashboard"],
  ["kerux gateway stop --dash", "kerux gateway stop --dash"],
  ["kerux dashboard --insec", "kerux dashboard --insec"],
  ["kerux -p status inbox ls --js", "kerux -p status inbox ls --json"],
  ["kerux doctor --fix --prof", "kerux doctor --fix --profile"],
  ["kerux kanban boards swi", "kerux kanban boards switch"],
  ["kerux sessions search x --sort old", "kerux sessions search x --sort oldest"],
  ["kerux sessions search x --sort=old", "kerux sessions search x --sort=oldest"],
  ["kerux --home=home gatew", "kerux --home=home gateway"],
  ["kerux completion fi", "kerux completion fish"],
  ["kerux config set agent.max_t", "kerux config set agent.max_turns"],
  ["kerux config set timezone agent.max_t", "kerux config set timezone agent.max_t"],
  ["kerux -p wo", "kerux -p work"],
  ["kerux --home ~/other profile use el", "kerux --home ~/other profile use elsewhere"],
  ["kerux chat --image pic", "kerux chat --image picture.png"],
  ["kerux chat --model pic", "kerux chat --model pic"],
  ["kerux --home oth", "kerux --home other/"],
];

// Tab ends a line's typing, and Ctrl-T then has the shell save its edit line and clear it.
const SHELLS = {
  bash: {
    args: ["--noprofile", "--rcfile", "rc", "-i"],
    rc: `source ./script; bind -x '"\\C-t": echo "$READLINE_LINE" >> lines; READLINE_LINE='`,
  },
  zsh: {
    args: ["-d", "-i"],
    file: ".zshrc",
    rc: `autoload -U compinit; compinit -u -D; source ./script
      save() { print -r -- "$BUFFER" >> lines; BUFFER= }; zle -N save; bindkey '^T' save`,
  },
  "zsh, from fpath": {
    args: ["-d", "-i"],
    file: ".zshrc",
    rc: `mkdir functions; cp script functions/_kerux; fpath=(~/functions $fpath); autoload -U compinit; compinit -u -D
      save() { print -r -- "$BUFFER" >> lines; BUFFER= }; zle -N save; bindkey '^T' save`,
  },
};

// Types each line into the shell on a pseudo-terminal, once the one before it has been saved.
const TYPIST = `
import json, os, pty, select, sys
command, lines = json.loads(sys.argv[1])
pid, terminal = pty.fork()
if pid == 0: os.execvp(command[0], command)
seen = b""
while b"READY>" not in seen: seen += os.read(terminal, 65536)
saved = lambda: open("lines").read().splitlines()
for count, line in enumerate(lines):
    os.write(terminal, line.encode() + b"\\t\\x14")
    while len(saved()) <= count:
        if select.select([terminal], [], [], 0.01)[0]: os.read(terminal, 65536)
os.kill(pid, 9)
print("\\n".join(saved()))
`;

const has = (program) => !spawnSync(program, ["--version"]).error;

async function prepare(home, shell, skip, ...others) {
  const missing = [shell, ...others].find((program) => !has(program));
  skip(missing !== undefined && !process.env.KERUX_TEST_ALL, `${missing} is not installed`);
  home.write("profiles/work/config.yaml", "").write("../other/profiles/elsewhere/config.yaml", "");
  home.write("../picture.png", "").write("../others.txt", "").write("../lines", "");
  home.write("../script", (await home.run("completion", shell)).stdout);
  const env = { PATH: process.env.PATH, HOME: home.base, KERUX_HOME: home.dir, TERM: "xterm" };
  return (program, ...args) => {
    const { stdout, stderr, error } = spawnSync(program, args, {
      cwd: home.base,
      env,
      encoding: "utf8",
      timeout: 55_000,
    });
    expect({ stderr, error }).toEqual({ stderr: "", error: undefined });
    return stdout.trimEnd().split("\n");
  };
}

test.for(Object.keys(SHELLS))("Tab completes in %s", async (name, { home, skip }) => {
  const [shell] = name.split(",");
  const { args, rc, file = "rc" } = SHELLS[name];
  const run = await prepare(home, shell, skip, "python3");
  writeFileSync(join(home.base, file), `${rc}\nPS1='READY>'\n`);
  const lines = run("python3", "-c", TYPIST, JSON.stringify([[shell, ...args], CASES.map(([typed]) => typed)]));
  const tidy = (line) => line.replace(/[ /]$/, "");
  expect(lines.map(tidy)).toEqual(CASES.map(([, completed]) => tidy(completed)));
});

test("fish completes, with descriptions", async ({ home, skip }) => {
  const run = await prepare(home, "fish", skip);
  const ask = "source ./script; for line in $argv; string join '|' -- (complete -C $line)[1..] .; end";
  const answers = run("fish", "--no-config", "-c", ask, ...CASES.map(([typed]) => typed));
  expect(answers[0]).toBe("gateway\trun the gateway, by hand or as a service|.");
  for (const [at, [typed, completed]] of CASES.entries()) {
    const offered = answers[at].split("|").map((answer) => answer.split("\t")[0]);
    // fish adds loose matches of its own.
    const fitting = offered.filter((word) => word.startsWith(typed.split(" ").at(-1)));
    expect(fitting, typed).toEqual(typed === completed ? [] : [completed.split(" ").at(-1)]);
  }
});

test("another shell is refused, with the choices", async ({ home }) => {
  expect(await home.run("completion", "tcsh")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("bash, zsh, fish"),
  });
});

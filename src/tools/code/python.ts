import { quote, REPORTS_FD } from "../terminal/scripts.ts";

const ANSWERS_FD = 84;

/** The tools that a script can call, with their Python signatures. */
export const SIGNATURES: ReadonlyMap<string, string> = new Map([
  ["terminal", "command, timeout=None, workdir=None"],
  ["read_file", "path, offset=1, limit=500"],
  ["write_file", "path, content, cross_profile=False"],
  [
    "patch",
    'path=None, old_string=None, new_string=None, replace_all=False, mode="replace", patch=None, cross_profile=False',
  ],
  [
    "search_files",
    'pattern, target="content", path=".", file_glob=None, limit=50, offset=0, output_mode="content", context=0',
  ],
  ["web_search", "query, limit=5"],
  ["web_extract", "urls, char_limit=None"],
]);

/** A call goes out as one of the shell's reports, and its result comes back as a line of input. So it works over ssh too. */
const MODULE = String.raw`"""The agent's tools, for a script that execute_code runs."""
import fcntl, json, os, shlex, threading, time

_threads = threading.Lock()
_forks = open(__file__, "a")


def _call(tool, args):
    request = json.dumps({"tool": tool, "args": args}, default=os.fspath)
    data = ("\0%s call %s\0" % (os.environ["KERUX_CALL_MARK"], request)).encode()
    with _threads:
        fcntl.lockf(_forks, fcntl.LOCK_EX)
        try:
            while data:
                data = data[os.write(${REPORTS_FD}, data):]
            while not data.endswith(b"\n"):
                piece = os.read(${ANSWERS_FD}, 65536)
                if not piece:
                    raise RuntimeError("Kerux did not answer the call of " + tool)
                data += piece
        finally:
            fcntl.lockf(_forks, fcntl.LOCK_UN)
    return json.loads(data)


def json_parse(text):
    return json.loads(text, strict=False)


def shell_quote(s):
    return shlex.quote(s)


def retry(fn, max_attempts=3, delay=2):
    for failures in range(max_attempts - 1):
        try:
            return fn()
        except Exception:
            time.sleep(delay * 2 ** failures)
    return fn()
${Array.from(SIGNATURES, ([name, signature]) => `\n\ndef ${name}(${signature}):\n    return _call("${name}", locals())\n`).join("")}`;

/** The bash that runs a script, from a folder that is removed afterwards. */
export function pythonCommand(code: string, staysInFolder: boolean): string {
  return `(
command -v python3 >/dev/null || { echo "python3 is not on PATH on the terminal's back end. Install it."; exit 127; }
own=$(mktemp -d) || exit
trap 'rm -rf "$own"' EXIT
printf %s ${quote(MODULE)} >"$own/hermes_tools.py" && printf %s ${quote(code)} >"$own/script.py" || exit
${staysInFolder ? "export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}" : 'cd "$own"'}
export KERUX_CALL_MARK=$__kerux_token PYTHONIOENCODING=utf-8 PYTHONDONTWRITEBYTECODE=1
python3 -u "$own/script.py" ${ANSWERS_FD}<&0 </dev/null
)`;
}

import type { Grammar, Offer, Word } from "./places.ts";

const quote = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;
const patterns = (places: string[]): string => places.map(quote).join(" ");
const printed = (words: readonly Word[]): string => `printf '%s\\t%s\\n' ${words.flat().map(quote).join(" ")}`;

const LOOK_UPS: Record<Offer & string, string> = {
  files: '__fish_complete_path "$typed"',
  folders: '__fish_complete_directories "$typed"',
  profiles: "echo default; command ls $home/profiles 2>/dev/null",
};

export function fish({ moves, valued, offers, commonFlags }: Grammar): string {
  const answers = offers.map(
    ([places, offer]) =>
      `        case ${patterns(places)}; ${typeof offer === "string" ? LOOK_UPS[offer] : printed(offer)}`,
  );
  return `function __kerux_offer
    set -l at kerux
    set -l flag ''
    set -l count 0
    set -l home ~/.kerux
    test -n "$KERUX_HOME"; and set home $KERUX_HOME
    set -l words (commandline -opc)[2..]
    set -l typed (commandline -ct)
    set -l lead ''
    if string match -qr -- '^--[^=]+=' $typed
        set -l halves (string split -m 1 -- = $typed)
        set -a words $halves[1]
        set lead $halves[1]=
        set typed $halves[2]
    end
    for word in $words
        if test -n "$flag"
            test "$flag" = --home; and set home (string replace -r -- '^~' $HOME $word)
            set flag ''
            continue
        end
        switch "$at $word"
${moves.map(([from, to]) => `            case ${patterns(from)}; set at '${to}'`).join("\n")}
            case ${patterns(valued)}; set flag $word
            case "$at -*"
            case '*'; set count (math $count + 1)
        end
    end
    set -l place "#$count"
    string match -q -- '-*' $typed; and set place -
    test -n "$flag"; and set place $flag
    switch "$at $place"
${answers.join("\n")}
    end | string replace -r -- '^' "$lead"
    test "$place" = -; and ${printed(commonFlags)}
end

complete -c kerux -e
complete -c kerux -f -a '(__kerux_offer)'`;
}

import { quote } from "../../tools/terminal/scripts.ts";
import type { Grammar, Word } from "./places.ts";

// bash and zsh share the walk, and differ in how they are asked and how they answer.

const patterns = (places: string[]): string =>
  places.map((place) => `'${place}'`.replaceAll("*", "'*'").replaceAll("''", "")).join("|");

/** `_kerux_offer WORD...` takes the words before the cursor and the one under it. It sets `kind` and `found`. */
function walk({ moves, valued, offers, commonFlags }: Grammar, spell: (word: Word) => string): string {
  const list = (words: readonly Word[]): string => words.map((word) => quote(spell(word))).join(" ");
  const answers = offers.map(
    ([places, offer]) =>
      `    ${patterns(places)}) ${typeof offer === "string" ? `kind=${offer}` : `found=(${list(offer)})`} ;;`,
  );
  return `_kerux_offer() {
  local at=kerux flag= count=0 home=\${KERUX_HOME:-~/.kerux} place
  while [ $# -gt 1 ]; do
    if [ -n "$flag" ]; then
      # bash hands over --flag=value as three words.
      if [ "$1" != = ]; then
        [ "$flag" = --home ] && home=\${1/#\\~/$HOME}
        flag=
      fi
    else
      case "$at $1" in
${moves.map(([from, to]) => `        ${patterns(from)}) at='${to}' ;;`).join("\n")}
        ${patterns(valued)}) flag=$1 ;;
        "$at -"*) ;;
        *) count=$((count + 1)) ;;
      esac
    fi
    shift
  done
  if [ -n "$flag" ]; then place=$flag; elif [[ $1 == -* ]]; then place=-; else place="#$count"; fi
  case "$at $place" in
${answers.join("\n")}
  esac
  [ "$place" = - ] && found+=(${list(commonFlags)})
  [ "$kind" = profiles ] && found=(default $(command ls "$home/profiles" 2>/dev/null))
  return 0
}`;
}

export function bash(grammar: Grammar): string {
  return `${walk(grammar, ([word]) => word)}

_kerux() {
  local typed=\${COMP_WORDS[COMP_CWORD]} kind= found=() word
  _kerux_offer "\${COMP_WORDS[@]:1:COMP_CWORD}"
  [ "$typed" = = ] && typed=
  COMPREPLY=()
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    *) for word in "\${found[@]}"; do [[ $word == "$typed"* ]] && COMPREPLY+=("$word"); done ;;
  esac
  return 0
}

complete -F _kerux kerux`;
}

export function zsh(grammar: Grammar): string {
  return `#compdef kerux

${walk(grammar, ([word, description]) => (description ? `${word}:${description}` : word))}

_kerux() {
  local kind=
  local -a found typed
  typed=("\${(@Q)words[2,CURRENT]}")
  compset -P 1 '--[^=]##=' && typed[-1]=("\${typed[-1]%%=*}" "$PREFIX")
  _kerux_offer "\${typed[@]}"
  case $kind in
    files) _files ;;
    folders) _files -/ ;;
    *) _describe kerux found ;;
  esac
}

# From a file on fpath, this text is the body of _kerux itself.
if [ "\${funcstack[1]}" = _kerux ]; then _kerux; else compdef _kerux kerux; fi`;
}

#!/usr/bin/env bash
# A tour on loopback: three nodes, a topic with rules, a refused publisher, a late joiner and the verified tree.
set -euo pipefail
alder=${1:-alder}
folder=$(mktemp -d)
declare -A pid address
trap 'kill "${pid[@]}" 2>/dev/null || true; wait; rm -rf "$folder"' EXIT

say() { printf '\n== %s\n' "$*"; }

# as NAME ARGUMENT...: shows an alder command, and runs it on NAME's data folder.
as() {
  printf '%s$ alder' "$1" >&2
  for word in "${@:2}"; do
    if [[ $word == *' '* ]]; then printf ' "%s"' "$word"; else printf ' %s' "$word"; fi
  done >&2
  echo >&2
  "$alder" -d "$folder/$1" "${@:2}"
}

# start NAME OPTION...: starts NAME's node, and reads its address from the line that says it is ready.
start() {
  local ready
  mkfifo "$folder/$1.out"
  "$alder" -d "$folder/$1" --json node --listen 127.0.0.1:0 "${@:2}" >"$folder/$1.out" 2>"$folder/$1.log" &
  pid[$1]=$!
  read -r ready <"$folder/$1.out" || { cat "$folder/$1.log" >&2 && exit 1; }
  [[ $ready =~ 127\.0\.0\.1:[0-9]+ ]]
  address[$1]=${BASH_REMATCH[0]}
  echo "$1 listens on ${address[$1]}${3:+, and knows only $3}"
}

say "Three nodes, each told of just one other"
start alice
start bob --peer "${address[alice]}"
start eve --peer "${address[bob]}"

say "Alice makes a topic in which only she and Bob may publish"
as alice contact add bob "$("$alder" -d "$folder/bob" id)"
topic=$(as alice topic create trip --allow bob --linking custom)
echo "$topic"
question=$(as alice pub trip "Where shall we walk on Sunday?")
as bob sync "$topic"
answer=$(as bob pub trip "Along the river" --parent "$question" --wait 1)
as alice pub trip "The river it is" --parent "$answer" >/dev/null
as alice pub trip "And who brings lunch?" --parent "$question" --wait 1 >/dev/null

say "Eve may read it, but is refused when she writes"
as eve sync "$topic"
status=0
as eve pub trip "Buy my boots" || status=$?
echo "exit code $status"
((status == 3))

say "Alice goes offline. A latecomer, who knows only Eve, still gets everything"
kill "${pid[alice]}"
wait "${pid[alice]}"
unset 'pid[alice]'
as late sync "$topic" --peer "${address[eve]}" --listen 127.0.0.1:0
for name in alice bob; do
  "$alder" -d "$folder/late" contact add "$name" "$("$alder" -d "$folder/$name" id)"
done
as late tree trip
as late verify trip

#!/usr/bin/env bash
# Follows docs/tutorial.md against the Gantry that is installed in PREFIX: writes its files, runs its
# commands, and compares what the program prints with what the page shows.
set -euo pipefail
prefix=$(realpath "${1:?usage: tests/docs/check-tutorial.sh PREFIX}")
page=$(realpath "$(dirname "$0")/../../docs/tutorial.md")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/hello"
ln -s "$prefix" "$scratch/.local"
cd "$scratch/hello"

# A block's first line says where it goes.
awk '
  /^```/ { language = inside ? "" : substr($0, 4); inside = !inside; file = ""; next }
  !inside { next }
  !file {
    if (language == "text") file = "../expected"
    else if (/^cmake -B/) file = "../commands"
    else if (/^scripts\//) file = "/dev/null"
    else if ($0 == "// Above main") file = "../above"
    else if ($0 == "// At the end of main") file = "../calls"
    else if (/^(\/\/|#) [A-Za-z]+\.[a-z]+$/) file = $2
    else { print FILENAME ":" FNR ": this block does not say where it goes" > "/dev/stderr"; exit 1 }
  }
  { print > file }
' "$page"
awk '/^int main/ { system("cat ../above") } /^}$/ { system("cat ../calls") } { print; fflush() }' main.cpp >../whole
mv ../whole main.cpp

HOME=$scratch bash -e <(grep '^cmake' ../commands) >../log 2>&1 || { cat ../log >&2 && exit 1; }
GANTRY_DRIVER=emulator timeout 60 bash -e <(grep -v '^cmake' ../commands) >../printed

without_sites() { sed -E 's/[^ ]*main\.cpp:[0-9]+/main.cpp/' "$1"; }
diff <(without_sites ../expected) <(without_sites ../printed)
echo "The tutorial prints what its page shows."

#!/bin/bash
# Copies shared libraries under new names, and renames every symbol that they define.
#
#   make_private.sh NM STRIP PATCHELF FOLDER LIBRARY...
#
# libfoo.so.1 becomes FOLDER/libtracejit_foo.so, and a symbol bar becomes tracejit_bar. New file names
# alone would not do: the loader would bind the copies to another TBB or C++ library that is in the
# process, and it merges "unique" symbols even between libraries that were opened privately.
#
# Embree's copy also gets its memory from that of libembree_memory.so (embree_memory.h).
set -euo pipefail
nm=$1 strip=$2 patchelf=$3 folder=$4
shift 4

private_name() {
  local name=${1##*/lib}
  echo "libtracejit_${name%%.so*}.so"
}

symbols=$(mktemp)
trap 'rm "$symbols"' EXIT
# Those of type A are the names of versions.
"$nm" --dynamic --defined-only --without-symbol-versions "$@" |
  awk 'NF == 3 && $2 != "A" { print $3, "tracejit_" $3 }' | sort -u >"$symbols"

for library; do
  copy=$folder/$(private_name "$library")
  "$strip" -o "$copy" "$library"
  "$patchelf" --rename-dynamic-symbols "$symbols" "$copy"
  for other; do
    "$patchelf" --replace-needed "${other##*/}" "$(private_name "$other")" "$copy"
  done
  "$patchelf" --set-soname "${copy##*/}" "$copy"
  # shellcheck disable=SC2016
  "$patchelf" --force-rpath --set-rpath '$ORIGIN' "$copy"
done

embree=$folder/libtracejit_embree4.so
printf '%s\n' 'posix_memalign tracejit_EmbreeAllocate' 'free tracejit_EmbreeFree' >"$symbols"
"$patchelf" --clear-symbol-version posix_memalign --clear-symbol-version free "$embree"
"$patchelf" --rename-dynamic-symbols "$symbols" "$embree"
"$patchelf" --add-needed libtracejit_embree_memory.so "$embree"

#!/bin/sh
# The Makefile's rule for sentiment.txt: run step 70 if that is due, and remember what it was given.
# Usage: corpus.sh PYTHON DIR FIRST_SOURCE INSTALL_FORMATS, with make's KNOCK_SOURCE, KNOCK_OPTIONS, KNOCK_HAS_OPTIONS.
python=$1 dir=$2 first_source=$3 install_formats=$4
corpus=$dir/sentiment.txt memory=$dir/.make

recall() { cat "$memory/$1" 2>/dev/null; }
keep() { echo "keeping $corpus, $1"; exit 0; }

[ -e "$corpus" ] && [ "$(cksum < "$corpus")" = "$(recall built)" ] && is_ours=yes || is_ours=
[ -e "$corpus" ] && [ -z "$is_ours$KNOCK_SOURCE" ] && keep "which make did not build; give SOURCE= to replace it"

source=${KNOCK_SOURCE:-$(recall source)} options=$KNOCK_OPTIONS
source=${source:-$first_source}
[ "$source" = "$(recall source)" ] && [ -z "$KNOCK_HAS_OPTIONS" ] && options=$(recall options)
if [ -e "$source" ]; then set -- "$source"; else set -- $source; fi
case $1 in sample | polarity | imdb) ;; *)
    [ ! -e "$1" ] && [ -n "$is_ours" ] && [ -z "$KNOCK_SOURCE$KNOCK_HAS_OPTIONS" ] && keep "though its source $1 is gone"
esac
eval "set -- \"\$@\" $options"

# Run a job on each file or folder that the arguments name. A separator such as / is none.
for_inputs() {
    job=$1 before=
    shift
    for word; do
        path=${word#--test=}
        case $path in /*) ;; *) path=./$path ;; esac
        case $before in --*separator) ;; *) [ ! -e "$path" ] || "$job" "$path" || exit ;; esac
        before=$word
    done
}
checksums() { find -H "$1" -type f -exec cksum {} +; } # dates would miss a file replaced by an older one
prepare() { "$python" -m knocklib.sources.extra "$1" || eval "$install_formats"; }

inputs="$* $(for_inputs checksums "$@" | sort | cksum)"
edited=$(find knock70_build_data.py knocklib/sample.txt -newer "$corpus" 2>/dev/null)
[ -n "$is_ours" ] && [ "$inputs" = "$(recall inputs)" ] && [ -z "$edited" ] && exit 0

for_inputs prepare "$@"
echo "$python knock70_build_data.py --dir $dir $*"
"$python" knock70_build_data.py --dir "$dir" "$@" || exit
mkdir -p "$memory"
printf %s "$source" > "$memory/source"
printf %s "$options" > "$memory/options"
printf %s "$inputs" > "$memory/inputs"
cksum < "$corpus" > "$memory/built"

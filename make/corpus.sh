#!/bin/sh
# The Makefile's rule for sentiment.txt: run step 70 if that is due, and remember what it was given.
# Usage: corpus.sh PYTHON DIR FIRST_SOURCE, with KNOCK_SOURCE, KNOCK_OPTIONS and KNOCK_HAS_OPTIONS from make.
python=$1 dir=$2 first_source=$3
corpus=$dir/sentiment.txt memory=$dir/.make
mkdir -p "$memory"

recall() { cat "$memory/$1" 2>/dev/null; }

# The contents of whichever arguments are files or folders. Dates would miss a file replaced by an older one.
fingerprint() {
    for word; do
        word=${word#--test=}
        case $word in /*) ;; *) word=./$word ;; esac
        [ -e "$word" ] && find -H "$word" -type f -exec cksum {} +
    done | sort | cksum
}

is_ours=
[ -e "$corpus" ] && [ "$(cksum < "$corpus")" = "$(recall built)" ] && is_ours=yes
if [ -e "$corpus" ] && [ -z "$is_ours$KNOCK_SOURCE" ]; then
    echo "keeping $corpus, which make did not build; give SOURCE= to replace it"
    exit 0
fi

source=${KNOCK_SOURCE:-$(recall source)}
source=${source:-$first_source}
options=$KNOCK_OPTIONS
[ "$source" = "$(recall source)" ] && [ -z "$KNOCK_HAS_OPTIONS" ] && options=$(recall options)
if [ -e "$source" ]; then set -- "$source"; else set -- $source; fi
case $1 in sample | polarity | imdb) ;; *)
    if [ ! -e "$1" ] && [ -n "$is_ours" ] && [ -z "$KNOCK_SOURCE$KNOCK_HAS_OPTIONS" ]; then
        echo "keeping $corpus, though its source $1 is gone"
        exit 0
    fi
esac
eval "set -- \"\$@\" $options"

inputs="$* $(fingerprint "$@")"
edited=$(find knock70_build_data.py knocklib/sample.txt -newer "$corpus" 2>/dev/null)
[ -n "$is_ours" ] && [ "$inputs" = "$(recall inputs)" ] && [ -z "$edited" ] && exit 0

echo "$python knock70_build_data.py --dir $dir $*"
"$python" knock70_build_data.py --dir "$dir" "$@" || exit
printf %s "$source" > "$memory/source"
printf %s "$options" > "$memory/options"
printf %s "$inputs" > "$memory/inputs"
cksum < "$corpus" > "$memory/built"

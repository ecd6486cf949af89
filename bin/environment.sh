# shellcheck shell=sh
# Sourced by the scripts beside it, which set $root. `prepare FILE...` makes .venv match those requirements.
# shellcheck disable=SC2154
python=$root/.venv/bin/python

prepare() {
    stale=
    for file in "$@"; do
        [ -x "$python" ] && cmp -s "$root/$file" "$root/.venv/$file" || stale=yes
    done
    [ -n "$stale" ] || return 0
    for candidate in python3 python3.15 python3.14 python3.13 python3.12 python3.11 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$candidate" -I "$root/bin/environment.py" "$@"
            return
        fi
    done
    echo "trawl: Python 3.11 or newer is needed, and none is on PATH" >&2
    exit 1
}

# Sourced by start and check, with $root set. It writes to stderr only: stdout is the gateway's.

venv=$root/.venv

find_python() {
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "KiroCrew needs Python 3.11 or later, and none is on PATH. Install it and run this again." >&2
    return 1
}

pip_install() {
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2
}

# install_project STAMP [EXTRAS]: installs the project in .venv, unless the stamp shows that it has this setup.cfg.
install_project() {
    stamp=$venv/$1.cfg
    # The stamp holds the path too, because a .venv stops working when its folder moves.
    wanted=$(echo "$root" && cat "$root/setup.cfg")
    if [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    if ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
        python=$(find_python)
        "$python" -m venv "$venv" >&2
    fi
    echo "Installing KiroCrew and what it needs in $venv ..." >&2
    pip_install --editable "$root${2-}"
    printf '%s\n' "$wanted" >"$stamp"
}

# npm_install MANIFEST FOLDER
npm_install() {
    if ! cmp -s "$1" "$2/installed.json"; then
        echo "Installing what $1 lists in $2 ..." >&2
        mkdir -p "$2"
        cp "$1" "$2/package.json"
        (cd "$2" && npm install --include=dev --no-package-lock --no-audit --no-fund --loglevel=error >&2)
        cp "$1" "$2/installed.json"
    fi
}

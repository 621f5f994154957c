# Sourced by the tools: makes .venv with the pinned packages, and sets $root and $bin.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin=$root/.venv/bin
# Modules are compiled when first used, which must then be kept.
unset PYTHONDONTWRITEBYTECODE

# Usage: install NAME PIP_ARGUMENT...   Does nothing if done since the pins changed.
install() {
    local stamp=$root/.venv/installed-$1 pins
    shift
    pins=$(cat "$root"/{constraints.txt,setup.cfg,tools/requirements.txt} | cksum)
    [ "$(cat "$stamp" 2>/dev/null)" != "$pins" ] || return 0
    if [ ! -x "$bin/pip" ]; then
        "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
            { echo "Python 3.11 or later is needed; set PYTHON to one." >&2; exit 1; }
        "${PYTHON:-python3}" -m venv "$root/.venv"
    fi
    echo "Installing Python packages into .venv" >&2
    "$bin/pip" install -qq --no-compile -c "$root/constraints.txt" "$@"
    echo "$pins" > "$stamp"
}

install_sandbox() {
    install sandbox -r "$root/tools/requirements.txt" -e "$root[tacker]"
    export PYTHONPATH=$root/tools
}

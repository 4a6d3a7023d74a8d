# Sourced by the other scripts: makes a virtual environment on first use, and activates it.
# Usage: enter_environment FOLDER REQUIREMENT

enter_environment() {
  local folder=$1 requirement=$2 python=${PYTHON:-python3}
  # A change to the dependencies, or a moved checkout, installs again.
  local wanted
  wanted="$PWD $(cat pyproject.toml constraints.txt | cksum)"
  if [ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ]; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
      echo "error: stepcredit needs Python 3.11 or newer. Name one with PYTHON=..." >&2
      exit 2
    fi
    echo "Installing into $folder; the first time takes a few minutes." >&2
    "$python" -m venv --clear "$folder"
    "$folder/bin/python" -m pip install --constraint constraints.txt \
      --editable "$requirement" >&2
    echo "$wanted" > "$folder/installed"
  fi
  export PATH="$PWD/$folder/bin:$PATH"
}

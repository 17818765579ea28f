# shellcheck shell=bash
# What the scripts in this folder share.

# Install uv into a folder, unless that has been done, and put it on the PATH. It is
# much faster than pip, and can choose packages for another platform.
use_uv() {
  local folder=$1
  if [ ! -e "$folder/complete" ]; then
    python3 -m venv --clear "$folder/pip"
    "$folder/pip/bin/pip" install -q --disable-pip-version-check --upgrade --target "$folder" uv
    touch "$folder/complete"
  fi
  # Unlike pip, uv trusts the system's certificates only if it is told to.
  export PATH=$folder/bin:$PATH UV_NATIVE_TLS=1
}

# Install packages from conda-forge into a folder, unless that has been done.
from_conda_forge() {
  local folder=$1
  shift
  if ! grep -qsxF -- "$*" "$folder/complete"; then
    rm -rf "$folder"
    micromamba create -q -y -p "$folder" -c conda-forge --override-channels "$@"
    echo "$*" >"$folder/complete"
  fi
}

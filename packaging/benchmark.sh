#!/bin/sh
# Times this package beside LiteRT on this machine, and prints the tables.
#
#   share/gearbox/benchmark/run [MODELS...] [OPTION...]
#
# MODELS are folders or .tflite files. With none, it makes models of several families. --help lists
# the options. The first call installs LiteRT and NumPy from PyPI into the user's cache folder.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gearbox/benchmark-$(cksum <"$here/requirements.txt" | cut -d ' ' -f 1)
python=$cache/python/bin/python
export PYTHONPATH="$here" PYTHONDONTWRITEBYTECODE=1
if [ ! -e "$cache/ready" ]; then
  python3 -m venv "$cache/python"
  "$python" -m pip install --quiet --requirement "$here/requirements.txt"
  mkdir -p "$cache/models"
  "$python" -P -m benchmarks.other_models "$cache/models"
  touch "$cache/ready"
fi
case ${1:--} in -*) set -- "$cache/models" "$@" ;; esac
exec "$python" -P -m benchmarks.compare_litert "$@" --programs "$here/programs"

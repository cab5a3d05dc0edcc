# shellcheck shell=bash
# './dev gpu-kit'. Source it; do not run it.

KIT_PYTHON_PREFIX=$GEARBOX_CACHE/kit-${PYTHON_PREFIX##*/}

# conda-forge's Python runs wherever it is put.
make_kit_python() {
  micromamba create --yes --always-copy --prefix "$KIT_PYTHON_PREFIX" --override-channels \
    --channel conda-forge python=3.11 pip libvulkan-loader ocl-icd
  grep -E '^(ai-edge-litert|numpy|pytest|pytest-xdist)==' "$GEARBOX_ROOT/scripts/requirements.txt" |
    xargs "$KIT_PYTHON_PREFIX/bin/python" -m pip install --no-compile
}

# gpu_kit_to FOLDER [MODELS...]: prints the tarball's path.
gpu_kit_to() {
  local folder=$1 work kit name
  shift
  require_micromamba Python
  once "$KIT_PYTHON_PREFIX" "Installing the kit's Python and loaders" make_kit_python
  run_bazel build //tools:gearbox
  work=$(mktemp -d)
  kit=$work/gearbox-gpu-kit
  mkdir -p "$kit"/{loaders,models,python}
  cp "$GEARBOX_ROOT/packaging/gpu_kit_run.sh" "$kit/run"
  strip -o "$kit/gearbox" "$GEARBOX_ROOT/bazel-bin/tools/gearbox"
  chmod u+w "$kit/gearbox"
  tar -C "$KIT_PYTHON_PREFIX" --exclude={'*.a',__pycache__,ensurepip,'libicu*','libpython*','lib[at]san*'} -c bin lib |
    tar -C "$kit/python" -x
  strip --strip-debug "$kit"/python/{bin/python3.11,lib/libstdc++.so.6.*,lib/python3.11/lib-dynload/*.so}
  for name in libOpenCL.so.1 libvulkan.so.1; do ln -s "../python/lib/$name" "$kit/loaders"; done
  (cd "$GEARBOX_ROOT" && list_files pyproject.toml benchmarks/'*.py' tests/{conformance,random_graphs,support}/ \
    tests/conftest.py | xargs -0 cp --parents --target-directory="$kit")
  [ $# -eq 0 ] || cp -RL "$@" "$kit/models"
  tar -C "$work" --owner=0 --group=0 -czf "$folder/gearbox-gpu-kit.tar.gz" gearbox-gpu-kit
  rm -rf "${work:?}"
  echo "$folder/gearbox-gpu-kit.tar.gz"
}

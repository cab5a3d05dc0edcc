# shellcheck shell=bash
# './dev setup': lets Bazel be started without ./dev.

# Bazel reads quotes and backslashes in this file as a shell does.
write_bazelrc() {
  local variable
  {
    echo "# Written by './dev setup'."
    {
      for variable in CC GEARBOX_{ABSEIL,FLATBUFFERS,HIGHWAY,XNNPACK}_PREFIX; do
        echo "--repo_env=$variable=${!variable}"
      done
      build_options
    } | sed -e "s/[\\\\'\" #]/\\\\&/g" -e 's/^/build:linux /'
  } >"$GEARBOX_ROOT/setup.bazelrc"
}

# conda-forge's Bazel needs start-up options, which another Bazel must not get from the file above.
write_bazel_launcher() {
  mkdir -p "$GEARBOX_CACHE/bin"
  printf '#!/usr/bin/env bash\nexec %s "$@"\n' "${BAZEL[*]@Q}" >"$GEARBOX_CACHE/bin/bazel"
  chmod +x "$GEARBOX_CACHE/bin/bazel"
}

set_up_plain_bazel() {
  write_bazelrc
  if [ "${BAZEL[0]}" = bazelisk ]; then
    say "Ready for: bazelisk test //..."
  else
    write_bazel_launcher
    say "Ready for: bazel test //..." "(if you have no Bazel, add $GEARBOX_CACHE/bin to the PATH)"
  fi
}

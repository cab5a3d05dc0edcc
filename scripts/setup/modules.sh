# shellcheck shell=bash
# Lets Bazel build without its registry. Each module that MODULE.bazel or Bazel itself names becomes a
# folder in the cache, and one bazelrc file overrides them all. An app's workspace can use it too.

# Bazel's own tools name these, and a C++ build loads nothing from them.
EMPTY_MODULES=(apple_support buildozer rules_java rules_license rules_proto)

# declare_module NAME FOLDER: replaces a library's own file, whose test dependencies cannot be had.
declare_module() {
  local dependency
  mkdir -p "$2"
  {
    echo "module(name = \"$1\")"
    for dependency in bazel_skylib platforms rules_cc; do
      [ "$1" = $dependency ] || echo "bazel_dep(name = \"$dependency\")"
    done
    [ "$1" != pthreadpool ] || printf 'bazel_dep(name = "%s", repo_name = "%s")\n' cpuinfo cpuinfo fxdiv FXdiv
  } >"$2/MODULE.bazel"
}

unpack_modules() {
  local folder=$1 name module version
  mkdir -p "$folder"
  cp -R "$GEARBOX_ROOT"/third_party/offline/*/ "$folder"
  while read -r name module _ version; do
    [ "$module" != - ] || continue
    unpack_source "$name" "$version" "$folder/$module"
    declare_module "$module" "$folder/$module"
  done < <(source_libraries)
  for module in "${EMPTY_MODULES[@]}"; do
    declare_module "$module" "$folder/$module"
    touch "$folder/$module/BUILD.bazel"
  done
}

write_overrides() {
  local folder=$1 module
  # Bazel carries the real @platforms, though not as a module.
  cp -R "$(bazel_install_base)/platforms" "$folder"
  declare_module platforms "$folder/platforms"
  echo 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")' \
    >>"$folder/platforms/MODULE.bazel"
  {
    echo --registry=file:///nonexistent
    echo --repository_disable_download
    echo --repo_env=GEARBOX_CACHE="$GEARBOX_CACHE"
    for module in "$folder"/*/; do echo --override_module="$(basename "$module")=${module%/}"; done
  } | bazelrc_lines common >"$folder/overrides.bazelrc"
}

# bazelrc_lines COMMAND: of the options on standard input. Bazel reads quotes as a shell does.
bazelrc_lines() { sed -e "s/[\\\\'\" #]/\\\\&/g" -e "s/^/$1 /"; }

make_modules() {
  unpack_modules "$1"
  write_overrides "$1"
}

# Sets MODULES to the folder, and adds its overrides to the array BAZEL.
set_up_modules() {
  is_debian_12 || return 0
  local key
  key=$(cd "$GEARBOX_ROOT" && find third_party scripts/setup/{modules,sources}.sh -type f ! -path '*/xnnpack/*' |
    LC_ALL=C sort | xargs cat | cksum | cut -d ' ' -f 1)
  MODULES=$GEARBOX_CACHE/modules-$key
  once "$MODULES" "Unpacking the libraries as Bazel modules" make_modules "$MODULES"
  BAZEL+=(--bazelrc="$MODULES/overrides.bazelrc")
}

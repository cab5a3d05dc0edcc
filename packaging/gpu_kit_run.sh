#!/usr/bin/env bash
# Checks, tunes and times Gearbox on this machine's GPU. It needs only the GPU's driver.
set -uo pipefail

usage() {
  cat <<'USAGE'
Usage: ./run [STAGE...]

  cases    Every conformance case, and random graphs in both precisions
  litert   The table beside LiteRT's GPU accelerator, in both precisions
  profile  Tunes each model, and lists its slowest kernels with their GFLOP/s

All run by default, through each API that has a GPU, or through $GEARBOX_GPU_API. What they print is
also kept in $RESULTS, or else in results/. Each step is stopped after $LIMIT seconds, or else 180.
USAGE
}

stages=${*:-cases litert profile}
for stage in $stages; do
  case $stage in
    cases | litert | profile) ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
  esac
done

results=$(realpath -m "${RESULTS:-results}")
mkdir -p "$results" || exit
cd "$(dirname "$0")" || exit
python=$PWD/python/bin/python
status=0

# A container often has a driver's libraries, and neither a loader nor the files that name them.
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/loaders
if ! compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null; then
  export OCL_ICD_VENDORS=${OCL_ICD_VENDORS:-libnvidia-opencl.so.1}
fi
if ! compgen -G '/*/vulkan/icd.d/*.json' >/dev/null && ! compgen -G '/usr/share/vulkan/icd.d/*.json' >/dev/null; then
  echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0", "api_version": "1.3.0"}}' \
    >"$results/nvidia_icd.json"
  export VK_DRIVER_FILES=${VK_DRIVER_FILES:-$results/nvidia_icd.json}
fi
export OCL_ICD_VENDORS=${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}

# step NAME PYTHON_ARGUMENT...
step() {
  printf '\n# %s\n\n' "$1"
  timeout "${LIMIT:-180}" "$python" -u -m "${@:2}" --gearbox "$PWD/gearbox" 2>&1 | tee "$results/$1.txt" || {
    echo "$1 failed, or ran out of time" | tee -a "$results/$1.txt"
    status=1
  }
}

./gearbox devices 2>&1 | tee "$results/devices.txt"
apis=${GEARBOX_GPU_API:-$(./gearbox devices --json | grep -oE '(opencl|vulkan)\.device_name"' | cut -d . -f 1)}
if [ -z "$apis" ]; then
  echo "error: neither OpenCL nor Vulkan has a GPU here" >&2
  exit 1
fi
if [ "$stages" != cases ] && [ -z "$(ls models)" ]; then "$python" -m benchmarks.gpu_models models || exit; fi

for api in $apis; do
  export GEARBOX_GPU_API=$api
  for stage in $stages; do
    case $stage in
      cases)
        step "$api-cases" pytest --quiet --numprocesses=auto --own-gpu -k gpu-own \
          tests/conformance/test_conformance.py tests/random_graphs/test_random_graphs.py
        ;;
      litert)
        step "$api-litert" benchmarks.gpu_litert models --rounds 1
        step "$api-litert-half" benchmarks.gpu_litert models --rounds 1 --half
        ;;
      profile)
        step "$api-profile" benchmarks.gpu_report models --tune --kernels 8
        step "$api-profile-half" benchmarks.gpu_report models --tune --kernels 8 --half
        ;;
    esac
  done
done
exit $status

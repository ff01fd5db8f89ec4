# shellcheck shell=bash disable=SC2154
# ./dev gpu-check.

# The programs, and every library they need that a machine with a GPU may lack.
bundle_gpu_check() {
  configure_all
  cmake --build build --target caulk_cli gpu_check cuda_double
  build_examples
  rm -rf build/gpu-check
  mkdir -p build/gpu-check/double
  cp build/bin/gpu-check build/radix_sort/radix_sort build/thrust_sort/thrust_sort build/gpu-check/
  cp -L build/double/libcuda.so.1 build/gpu-check/double/
  ldd build/bin/gpu-check build/double/libcuda.so.1 | awk '/lib(caulk|absl|fmt|cudart).* => /{print $3}' |
    sort -u | xargs cp -L -t build/gpu-check/
  # The Python package, laid out as in a wheel.
  cp -r python/caulk build/gpu-check/
  cp -r --parents include allocator/torch build/gpu-check/caulk/
  install -D build/lib/libcaulk.so build/gpu-check/caulk/lib/libcaulk.so
}

run_gpu_check() {
  # A bundle without a build tree was carried here, to a machine that may have no network.
  if [[ -f build/CMakeCache.txt || ! -d build/gpu-check ]]; then bundle_gpu_check; fi
  export LD_LIBRARY_PATH=$root/build/gpu-check${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export PYTHONPATH=$root/build/gpu-check
  local training=("${torch_python:-python3}" tests/programs/training_check.py)
  if [[ ${1:-} == --double ]]; then
    export CAULK_DOUBLE_DEVICES=2 LD_PRELOAD=$root/build/gpu-check/double/libcuda.so.1
    build/gpu-check/gpu-check
    "${training[@]}" --double
    return
  fi
  if ! nvidia-smi -L 2>/dev/null; then
    say "there is no GPU here. Copy this checkout with build/gpu-check, but not the rest of build/," \
      "to a machine with one and run ./dev gpu-check there. --double runs it on the test double."
    exit 1
  fi
  local status=0
  build/gpu-check/gpu-check || status=1
  build/gpu-check/radix_sort || status=1
  build/gpu-check/thrust_sort || status=1
  "${training[@]}" || status=1
  exit $status
}

# shellcheck shell=bash disable=SC2154
# ./dev bench. Each script in bench/ prints tables in Markdown.

readonly bench_output=build/benchmarks

measure_all() {
  local python=$deps/tools/bin/python shared=../shared/traces generated=() traces=("$@") name
  for name in sequences kv-cache experts streams sudden-request; do
    generated+=("$bench_output/$name.trace")
    build/bin/caulk generate "$name" -o "${generated[-1]}"
  done
  if (($# == 0)) && [[ -d $shared ]]; then traces=("$shared"/{real,workloads}/*.pickle*); fi
  ((${#traces[@]} > 0)) || traces=("${generated[@]}")

  "$python" bench/memory.py "$bench_output/tradeoff.svg" "${traces[@]}"
  "$python" bench/workloads.py "${generated[@]}"
  if [[ -d $shared ]]; then "$python" bench/op_lists.py "$shared/scripts/hard.py"; fi
  PYTHONPATH=python "$torch_python" bench/latency.py "${traces[@]}"
  "$torch_python" bench/torch_empty.py
  "$python" bench/reading.py
}

run_bench() {
  local traces=() trace
  for trace in "$@"; do traces+=("$(cd "$started_in" && realpath -e -- "$trace")"); done
  configure_all
  need_python_tools
  cmake --build build --target caulk_cli latency replay_speed
  mkdir -p "$bench_output"
  measure_all "${traces[@]}" | tee "$bench_output/tables.md"
  say "the tables and the plot are in $bench_output/"
}

#!/usr/bin/env bash
# Runs clang-tidy on one file, with the flags that it is built with, unless it has passed unchanged.
set -euo pipefail

flags=(-p build --extra-arg=-Wthread-safety --extra-arg=-Wno-unknown-warning-option)
if [[ $1 == examples/* ]]; then
  flags=(-- -std=c++20 -Iinclude -isystem "${CUDAToolkit_ROOT:?}/include")
elif [[ $1 == allocator/torch/adapter/* ]]; then
  mapfile -t flags < <(PYTHONPATH=python "${TORCH_PYTHON:?}" -c \
    'from caulk._adapter import compile_flags; print("--", *compile_flags(), sep="\n")')
fi

mapfile -t inputs < <(g++ -std=c++20 -MM -MG -nostdinc -I. -Iinclude "$1" 2>/dev/null | tr -s ' \134' '\n' |
  grep -E '^(allocator|bench|examples|include|tests|tools)/')
stamp=build/tidy/$({ clang-tidy --version && echo "${flags[@]}" && cat "$0" .clang-tidy "$1" "${inputs[@]}"; } |
  sha256sum | cut -c 1-32)
[[ ! -e $stamp ]] || exit 0

output=$(clang-tidy --quiet "$1" "${flags[@]}" 2>&1) || {
  echo "$output"
  exit 1
}
mkdir -p build/tidy
touch "$stamp"

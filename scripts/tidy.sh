#!/usr/bin/env bash
# Runs clang-tidy on one file, with the flags that it is built with.
set -euo pipefail

flags=(-p build --extra-arg=-Wthread-safety --extra-arg=-Wno-unknown-warning-option)
if [[ $1 == examples/* ]]; then
  flags=(-- -std=c++20 -Iinclude -isystem "${CUDAToolkit_ROOT:?}/include")
fi
output=$(clang-tidy --quiet "$1" "${flags[@]}" 2>&1) || {
  echo "$output"
  exit 1
}

// Clang 14, and so Debian 12's clang-tidy, cannot parse an attribute before a namespace's name.
#pragma once

#if defined(__clang__) && __clang_major__ < 15
#include <rmm/detail/export.hpp>
#undef RMM_NAMESPACE_BEGIN
#define RMM_NAMESPACE_BEGIN \
  namespace rmm {           \
  inline namespace RMM_ABI_NAMESPACE {
#endif

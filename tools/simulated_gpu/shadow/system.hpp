// The few calls of the operating system that every part of the shadow makes.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <optional>
#include <string>
#include <utility>

namespace caulk::shadow {

// Thrown with the `errno` that the program's system call is to fail with.
struct CallError {
  int code;
};

template <typename Result>
Result checked(Result result) {
  if (result < 0) throw CallError{errno};
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(checked(number)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  int get() const { return number_; }

 private:
  int number_;
};

using Status = struct stat;

// Follows no link at the end of the path. The mode is 0 if nothing is there.
inline Status status_of(const std::string& path) {
  Status status{};
  if (lstat(path.c_str(), &status) != 0 && errno != ENOENT && errno != ENOTDIR)
    throw CallError{errno};
  return status;
}

inline std::optional<std::string> link_target(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlink(path.c_str(), target.data(), target.size());
  if (length < 0) return std::nullopt;
  return std::string(target.data(), static_cast<std::size_t>(length));
}

}  // namespace caulk::shadow

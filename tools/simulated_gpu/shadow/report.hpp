// What the supervisor tells the launcher. python/caulk/_simulate/shadow.py reads it.
#pragma once

#include <cstdio>
#include <string_view>

namespace caulk::shadow {

class Report {
 public:
  explicit Report(std::FILE* stream) : stream_(stream) {}

  // A record is three fields, each ended by a zero byte, which no path can hold.
  void add(std::string_view kind, std::string_view subject, std::string_view detail = "") const {
    for (const std::string_view field : {kind, subject, detail}) {
      std::fwrite(field.data(), 1, field.size(), stream_);
      std::fputc(0, stream_);
    }
    std::fflush(stream_);
  }

 private:
  std::FILE* stream_;
};

}  // namespace caulk::shadow

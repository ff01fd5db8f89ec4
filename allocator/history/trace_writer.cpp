// Writes the format that docs/trace-format.md describes.
#include <pthread.h>
#include <stdio_ext.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "allocator/base/mutex.hpp"
#include "allocator/base/text.hpp"
#include "caulk/error.hpp"
#include "caulk/history.hpp"

namespace caulk {
namespace {

const char* name_of(PoolKind kind) {
  switch (kind) {
    case PoolKind::kGraph: return "graph";
    case PoolKind::kRegistered: return "registered";
    case PoolKind::kPrivate: break;
  }
  return "private";
}

// The size of a request, then its stream and pool unless they are the default ones.
std::string request_of(const HistoryEvent& event) {
  std::string text = absl::StrCat(event.size);
  if (event.stream != 0) absl::StrAppend(&text, " stream=", event.stream);
  if (event.pool != PoolId::kDefault) {
    absl::StrAppend(&text, " pool=", static_cast<std::uint64_t>(event.pool));
  }
  return text;
}

// A block's address serves as its name.
std::string line_for(const HistoryEvent& event) {
  const std::string block = to_hex(event.address);
  const auto pool = static_cast<std::uint64_t>(event.pool);
  switch (event.action) {
    case Action::kStart:
      return absl::StrCat("card ", event.size, " room=", event.room,
                          "\npolicy caulk:", std::string(event.options));
    case Action::kLive: return absl::StrCat("live ", block, " ", request_of(event));
    case Action::kAllocate: return absl::StrCat("alloc ", block, " ", request_of(event));
    case Action::kOutOfMemory: return absl::StrCat("oom ", request_of(event), " room=", event.room);
    case Action::kRecordStream: return absl::StrCat("record_stream ", block, " ", event.stream);
    case Action::kFree: return absl::StrCat("free ", block);
    case Action::kFreePending: return absl::StrCat("free_pending ", block);
    case Action::kFreeDone: return absl::StrCat("free_done ", block);
    case Action::kEmptyCache: return "empty_cache";
    case Action::kRetireStream: return absl::StrCat("retire_stream ", event.stream);
    case Action::kCreatePool: return absl::StrCat("pool ", pool, " ", name_of(event.pool_kind));
    case Action::kReleasePool: return absl::StrCat("release_pool ", pool);
    case Action::kBeginCapture: return absl::StrCat("begin_capture ", pool);
    case Action::kEndCapture: return absl::StrCat("end_capture ", pool);
    case Action::kSetLimit: return absl::StrCat("limit ", event.size);
    // A replay makes its own decisions on these.
    case Action::kMemoryObtained:
    case Action::kMemoryReleased: break;
  }
  return "";
}

// A program that never stops recording still leaves whole files. A forked child leaves them alone:
// it would write the inherited buffers again.
class OpenFiles {
 public:
  static OpenFiles& get() {
    static auto* const files = new OpenFiles;
    return *files;
  }

  void add(std::FILE* file) {
    const std::lock_guard lock(mutex_);
    files_.push_back(file);
  }

  int close(std::FILE* file) {
    const std::lock_guard lock(mutex_);
    if (std::erase(files_, file) > 0 && std::ferror(file) == 0) std::fputs(kLastLine, file);
    return std::fclose(file);
  }

 private:
  static constexpr const char* kLastLine = "end\n";

  OpenFiles() {
    pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                   [] {
                     for (std::FILE* file : get().files_) __fpurge(file);
                     get().files_.clear();
                     get().mutex_.unlock();
                   });
    std::atexit([] {
      const std::lock_guard lock(get().mutex_);
      for (std::FILE* file : get().files_) {
        if (std::ferror(file) == 0) std::fputs(kLastLine, file);
      }
    });
  }

  std::mutex mutex_;
  std::vector<std::FILE*> files_;
};

// stdio, because exit() flushes it.
class FileTraceWriter final : public TraceWriter {
 public:
  explicit FileTraceWriter(std::string path)
      : path_(std::move(path)), file_(std::fopen(path_.c_str(), "we")) {
    if (file_ == nullptr) throw_write_error(errno);
    OpenFiles::get().add(file_);
    write(absl::StrCat("caulk-trace ", kTraceFormatVersion, " recorded"));
  }

  ~FileTraceWriter() override {
    const Lock lock(mutex_);
    finish();
  }

  void record(const HistoryEvent& event) noexcept override {
    const std::string line = line_for(event);
    if (line.empty()) return;
    const Lock lock(mutex_);
    if (std::exchange(device_, event.device) != event.device) {
      write(absl::StrCat("device ", event.device));
    }
    write(line);
  }

  void close() override {
    const Lock lock(mutex_);
    if (file_ == nullptr) return;
    finish();
    if (error_ != 0) throw_write_error(error_);
  }

 private:
  void finish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (file_ == nullptr) return;
    if (OpenFiles::get().close(std::exchange(file_, nullptr)) != 0 && error_ == 0) error_ = errno;
  }

  // Stops at the first failure: a trace that ends early is useful, and one with a gap is not.
  void write(const std::string& line) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (file_ == nullptr || error_ != 0) return;
    if (std::fprintf(file_, "%s\n", line.c_str()) < 0) error_ = errno;
  }

  [[noreturn]] void throw_write_error(int error) const {
    throw Error(ErrorCode::kIo, absl::StrCat("cannot write the trace ", path_, ": ",
                                             std::generic_category().message(error)));
  }

  const std::string path_;
  Mutex mutex_;
  std::FILE* file_ ABSL_GUARDED_BY(mutex_);
  std::optional<int> device_ ABSL_GUARDED_BY(mutex_);
  int error_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

std::shared_ptr<TraceWriter> TraceWriter::open(const std::string& path) {
  return std::make_shared<FileTraceWriter>(path);
}

}  // namespace caulk

#include "tools/cli/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "allocator/base/host_memory.hpp"
#include "tools/cli/progress.hpp"
#include "tools/replay/parallel.hpp"
#include "tools/trace/load.hpp"
#include "tools/trace/printable.hpp"
#include "tools/trace/reject.hpp"

namespace caulk::cli {
namespace {

namespace fs = std::filesystem;

// Shorter names first, so that rank2 comes before rank10.
std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator each(folder, error), end; !error && each != end;
       each.increment(error)) {
    std::error_code ignored;
    if (each->path().filename().string().starts_with('.')) {
      each.disable_recursion_pending();
    } else if (each->is_regular_file(ignored)) {
      paths.push_back(each->path());
    }
  }
  if (error) reject("{}: {}", folder, error.message());
  std::ranges::sort(paths, {}, [](const std::string& path) {
    return std::pair(path.size(), std::string_view(path));
  });
  return paths;
}

std::unique_ptr<diagnose::Recording> summarised(trace::Trace trace,
                                                const diagnose::Inquiry& inquiry,
                                                trace::Meter& meter) {
  auto recording = std::make_unique<diagnose::Recording>(std::move(trace), inquiry);
  recording->summarise(meter);
  return recording;
}

// The most that the process has held. getrusage would count its parent's memory too.
std::size_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  std::size_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * kKiB;
}

// Reads and summarises the files of a folder, in an order that changes nothing that is said.
class FolderReader {
 public:
  FolderReader(const std::string& folder, const diagnose::Inquiry& inquiry) : inquiry_(inquiry) {
    for (std::string& path : files_in(folder)) {
      std::error_code error;
      const std::size_t size = fs::file_size(path, error);
      files_.push_back({std::move(path), error ? 0 : size});
    }
  }

  JobFiles read(bool needs_all) && {
    JobFiles job;
    job.readers = read_largest();
    read_the_rest(job.readers);
    for (File& file : files_) {
      if (file.recording) {
        job.recordings.push_back(std::move(file.recording));
      } else if (file.is_damaged && needs_all) {
        reject("{}", file.fault);
      } else {
        job.left_out.push_back(std::move(file.fault));
      }
    }
    return job;
  }

 private:
  struct File {
    std::string path;
    std::size_t size = 0;
    std::unique_ptr<diagnose::Recording> recording{};
    // Why it could not be read.
    std::string fault{};
    // It is a recording all the same.
    bool is_damaged = false;

    bool is_tried() const { return recording || !fault.empty(); }
  };

  // No size says what a compressed file will take, so the largest recording is read alone, and
  // measured. Returns how many such can be read at once.
  std::size_t read_largest() {
    Progress progress("reading the largest file");
    std::vector<File*> by_size;
    by_size.reserve(files_.size());
    for (File& file : files_) by_size.push_back(&file);
    std::ranges::stable_sort(by_size, std::greater(), &File::size);
    for (File* const file : by_size) {
      read_file(*file, progress.meter);
      if (file->recording) break;
    }
    const std::size_t each = std::max(peak_resident_bytes(), kMiB);
    return std::min(replay::usable_cpus(), 1 + spare_host_memory(0) / each);
  }

  void read_the_rest(std::size_t readers) {
    Progress progress(fmt::format("reading {} files", files_.size()));
    // So few are all in memory at once anyway, and need then never be read again.
    const bool keeps_histories = files_.size() <= readers;
    const auto reduce = [&](File& file) {
      if (file.recording && !keeps_histories) file.recording->drop_history();
    };
    std::ranges::for_each(files_, reduce);
    const auto read_one = [&](std::size_t index) {
      File& file = files_[index];
      trace::Meter unwatched;
      if (!file.is_tried()) read_file(file, unwatched);
      reduce(file);
    };
    replay::run_in_parallel(files_.size(), progress.meter, read_one, readers);
  }

  void read_file(File& file, trace::Meter& meter) const {
    trace::Trace trace;
    try {
      trace = trace::load(file.path, meter);
    } catch (const Error& error) {
      file.fault = error.what();
      file.is_damaged = dynamic_cast<const NotARecording*>(&error) == nullptr;
      return;
    }
    file.recording = summarised(std::move(trace), inquiry_, meter);
  }

  const diagnose::Inquiry& inquiry_;
  std::vector<File> files_;
};

}  // namespace

void warn(const std::string& text) { std::cerr << "caulk: " << printable(text) << '\n'; }

void warn_of_caveats(const trace::Trace& trace) {
  for (const std::string& caveat : trace.caveats) warn(fmt::format("{}: {}", trace.path, caveat));
}

trace::Trace load_file(const std::string& path) {
  Progress progress("reading " + fs::path(path).filename().string());
  return trace::load(path, progress.meter);
}

JobFiles load_job(const std::string& path, const diagnose::Inquiry& inquiry, bool needs_all) {
  JobFiles files;
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    trace::Trace trace = load_file(path);
    Progress progress("diagnosing");
    files.recordings.push_back(summarised(std::move(trace), inquiry, progress.meter));
    return files;
  }
  files = FolderReader(path, inquiry).read(needs_all);
  if (files.recordings.empty()) {
    reject("{}: the folder holds no recording{}", path,
           files.left_out.empty() ? "" : "; " + files.left_out.front());
  }
  for (const std::string& reason : files.left_out) warn("left out " + reason);
  return files;
}

}  // namespace caulk::cli

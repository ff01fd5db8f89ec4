#include "tools/trace/load.hpp"

#include <zlib.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "tools/trace/pickle.hpp"
#include "tools/trace/reject.hpp"
#include "tools/trace/snapshot.hpp"
#include "tools/trace/snapshot_history.hpp"
#include "tools/trace/text_trace.hpp"

namespace caulk::trace {
namespace {

std::string system_error() { return std::generic_category().message(errno); }

// zlib passes an uncompressed file through.
std::string read_file(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (file == nullptr) reject("{}", system_error());

  constexpr unsigned kChunk = 1U << 20;
  std::string bytes;
  for (int got = 1; got > 0;) {
    const std::size_t start = bytes.size();
    bytes.resize(start + kChunk);
    got = gzread(file.get(), &bytes[start], kChunk);
    bytes.resize(start + static_cast<std::size_t>(std::max(got, 0)));
  }

  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) reject("{}", system_error());
  if (status == Z_BUF_ERROR) reject("the gzip data is cut short");
  if (status != Z_OK) reject("the gzip data is damaged");
  return bytes;
}

std::vector<DeviceTrace> read_devices(std::string_view bytes) {
  if (bytes.empty()) reject("the file is empty");
  if (pickle::is_pickle(bytes)) return rebuild_histories(read_snapshot(pickle::Document(bytes)));
  if (is_text_trace(bytes)) return read_text_trace(bytes);
  reject(
      "this is neither a PyTorch memory snapshot (a pickle of protocol 2 to 5) nor a Caulk trace "
      "(UTF-8 text that opens with 'caulk-trace 1'); it opens with {}",
      excerpt(bytes));
}

}  // namespace

Trace load(const std::string& path) {
  try {
    Trace trace{path, read_devices(read_file(path))};
    std::erase_if(trace.devices, [](const DeviceTrace& each) { return each.operations == 0; });
    return trace;
  } catch (const Error& error) {
    reject("{}: {}", path, error.what());
  }
}

}  // namespace caulk::trace

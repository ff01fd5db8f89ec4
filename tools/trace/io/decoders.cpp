#include "tools/trace/io/decoders.hpp"

#include <iconv.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <utility>

#include "absl/strings/escaping.h"
#include "tools/trace/reject.hpp"

namespace caulk::trace {
namespace {

class Decoder : public Input {
 public:
  explicit Decoder(std::unique_ptr<Input> source)
      : Input(source->meter()), source_(std::move(source)) {}

 protected:
  [[noreturn]] void fail(const char* format, const char* fault) const {
    reject("the {} data is {} at byte {}", format, fault, source_->position());
  }

  const std::unique_ptr<Input> source_;
};

class Gzip final : public Decoder {
 public:
  explicit Gzip(std::unique_ptr<Input> source) : Decoder(std::move(source)) {
    constexpr int kExpectHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kExpectHeader) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

 private:
  std::size_t produce(std::span<char> out) override {
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    while (stream_.avail_out == out.size()) {
      const std::string_view in = source_->peek(1);
      if (in.empty() && is_between_members_) return 0;
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data()));
      stream_.avail_in = static_cast<uInt>(in.size());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      source_->skip(in.size() - stream_.avail_in);
      if (status == Z_BUF_ERROR) fail("gzip", "cut short");
      if (status != Z_OK && status != Z_STREAM_END) fail("gzip", "damaged");
      is_between_members_ = status == Z_STREAM_END;
      if (is_between_members_) inflateReset(&stream_);
    }
    return out.size() - stream_.avail_out;
  }

  z_stream stream_{};
  bool is_between_members_ = false;
};

class Zstd final : public Decoder {
 public:
  using Decoder::Decoder;
  ~Zstd() override { ZSTD_freeDCtx(context_); }

 private:
  std::size_t produce(std::span<char> out) override {
    if (context_ == nullptr) throw std::bad_alloc();
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    while (to.pos == 0) {
      const std::string_view in = source_->peek(1);
      if (in.empty() && is_between_frames_) return 0;
      ZSTD_inBuffer from{in.data(), in.size(), 0};
      const std::size_t status = ZSTD_decompressStream(context_, &to, &from);
      source_->skip(from.pos);
      if (ZSTD_isError(status) != 0) fail("zstd", "damaged, or needs a window over 128 MiB,");
      is_between_frames_ = status == 0;
      if (in.empty() && to.pos == 0 && !is_between_frames_) fail("zstd", "cut short");
    }
    return to.pos;
  }

  ZSTD_DCtx* const context_ = ZSTD_createDCtx();
  bool is_between_frames_ = false;
};

class Utf16 final : public Decoder {
 public:
  explicit Utf16(std::unique_ptr<Input> source) : Decoder(std::move(source)) {
    if (converter_ == reinterpret_cast<iconv_t>(-1)) reject("this system cannot decode UTF-16");
  }
  ~Utf16() override { iconv_close(converter_); }

 private:
  std::size_t produce(std::span<char> out) override {
    const std::string_view in = source_->peek(8);
    if (in.empty()) return 0;
    char* from = const_cast<char*>(in.data());
    char* to = out.data();
    std::size_t unread = in.size();
    std::size_t room = out.size();
    const bool has_failed = iconv(converter_, &from, &unread, &to, &room) == kUnlimited;
    const bool is_damaged = has_failed && errno == EILSEQ;
    source_->skip(in.size() - unread);
    if (is_damaged) fail("UTF-16", "damaged");
    return out.size() - room;
  }

  iconv_t converter_ = iconv_open("UTF-8", "UTF-16");
};

// Ends at a quotation mark.
class Base64 final : public Decoder {
 public:
  using Decoder::Decoder;

 private:
  std::size_t produce(std::span<char> out) override {
    const std::size_t most = round_down(out.size(), 4);
    std::string_view in = source_->peek(most).substr(0, most);
    in = in.substr(0, round_down(std::min(in.find('"'), in.size()), 4));
    if (!absl::Base64Unescape({in.data(), in.size()}, &decoded_)) fail("base64", "damaged");
    source_->skip(in.size());
    return decoded_.copy(out.data(), out.size());
  }

  std::string decoded_;
};

// False if the input ends first.
bool skip_past(Input& input, std::string_view wanted) {
  for (;;) {
    const std::string_view ahead = input.peek(2 * wanted.size());
    if (const std::size_t at = ahead.find(wanted); at != std::string_view::npos) {
      input.skip(at + wanted.size());
      return true;
    }
    if (ahead.size() < 2 * wanted.size()) return false;
    input.skip(ahead.size() - wanted.size());
  }
}

}  // namespace

std::unique_ptr<Input> decompress(std::unique_ptr<Input> input) {
  const std::string_view start = input->peek(4);
  if (start.starts_with("\x1f\x8b")) return std::make_unique<Gzip>(std::move(input));
  // pzstd opens with a skippable frame.
  if (start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\x50\x2a\x4d\x18")) {
    return std::make_unique<Zstd>(std::move(input));
  }
  return input;
}

std::unique_ptr<Input> decode_text(std::unique_ptr<Input> input) {
  const std::string_view start = input->peek(3);
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    return std::make_unique<Utf16>(std::move(input));
  }
  if (start.starts_with("\xef\xbb\xbf")) input->skip(3);
  return input;
}

std::unique_ptr<Input> open_embedded_snapshot(std::unique_ptr<Input> page) {
  if (!skip_past(*page, "\"base64\":") || !skip_past(*page, "\"")) {
    throw NotARecording("this web page has no snapshot inside, as the pages of memory_viz do");
  }
  return std::make_unique<Base64>(std::move(page));
}

}  // namespace caulk::trace

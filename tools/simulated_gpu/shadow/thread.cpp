#include "tools/simulated_gpu/shadow/thread.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <array>
#include <cstring>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/simulated_gpu/shadow/system.hpp"

namespace caulk::shadow {
namespace {

// A function may keep data this far below the stack pointer.
constexpr Word kRedZone = 128;
constexpr Word kStackAlignment = 16;
// A read that stays within this never runs on into memory that is not mapped.
constexpr std::size_t kLeastPage = 4096;
// Longer than most paths, and quicker to copy than a page.
constexpr std::size_t kPathChunk = 256;
// The number of no system call, which makes the kernel skip it.
constexpr long kNoCall = -1;

template <typename Value>
void transfer_registers(decltype(PTRACE_GETREGSET) request, pid_t thread, long set, Value& value) {
  iovec buffer{&value, sizeof value};
  checked(ptrace(request, thread, set, &buffer));
}

}  // namespace

#if defined(__x86_64__)

constexpr std::array kArgumentRegisters = {&user_regs_struct::rdi, &user_regs_struct::rsi,
                                           &user_regs_struct::rdx, &user_regs_struct::r10,
                                           &user_regs_struct::r8,  &user_regs_struct::r9};

Registers::Registers(pid_t thread) {
  transfer_registers(PTRACE_GETREGSET, thread, NT_PRSTATUS, values_);
  number_ = static_cast<long>(values_.orig_rax);
}

void Registers::store(pid_t thread) const {
  user_regs_struct values = values_;
  values.orig_rax = static_cast<Word>(number_);
  transfer_registers(PTRACE_SETREGSET, thread, NT_PRSTATUS, values);
}

Word Registers::argument(int index) const {
  return values_.*kArgumentRegisters.at(static_cast<std::size_t>(index));
}

void Registers::set_argument(int index, Word value) {
  values_.*kArgumentRegisters.at(static_cast<std::size_t>(index)) = value;
}

long Registers::result() const { return static_cast<long>(values_.rax); }
void Registers::set_result(long result) { values_.rax = static_cast<Word>(result); }
Word Registers::stack_pointer() const { return values_.rsp; }

#elif defined(__aarch64__)

Registers::Registers(pid_t thread) {
  transfer_registers(PTRACE_GETREGSET, thread, NT_PRSTATUS, values_);
  number_ = static_cast<long>(values_.regs[8]);
}

void Registers::store(pid_t thread) const {
  user_regs_struct values = values_;
  auto number = static_cast<int>(number_);
  transfer_registers(PTRACE_SETREGSET, thread, NT_PRSTATUS, values);
  transfer_registers(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, number);
}

Word Registers::argument(int index) const { return values_.regs[index]; }
void Registers::set_argument(int index, Word value) { values_.regs[index] = value; }
long Registers::result() const { return static_cast<long>(values_.regs[0]); }
void Registers::set_result(long result) { values_.regs[0] = static_cast<Word>(result); }
Word Registers::stack_pointer() const { return values_.sp; }

#else
#error "The shadow of the files knows only x86-64 and AArch64."
#endif

void Memory::read(Word address, std::span<char> bytes) const {
  const iovec here{bytes.data(), bytes.size()},
      there{reinterpret_cast<void*>(address), bytes.size()};
  if (checked(process_vm_readv(thread_, &here, 1, &there, 1, 0)) != std::ssize(bytes))
    throw CallError{EFAULT};
}

void Memory::write(Word address, std::span<const char> bytes) const {
  const iovec here{const_cast<char*>(bytes.data()), bytes.size()};
  const iovec there{reinterpret_cast<void*>(address), bytes.size()};
  if (process_vm_writev(thread_, &here, 1, &there, 1, 0) == std::ssize(bytes)) return;
  // Only a write through /proc makes a stack grow.
  const Descriptor file(
      open(absl::StrCat("/proc/", thread_, "/mem").c_str(), O_WRONLY | O_CLOEXEC));
  if (pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) !=
      std::ssize(bytes))
    throw CallError{EFAULT};
}

std::string Memory::read_path(Word address) const {
  std::string path;
  while (path.size() < PATH_MAX) {
    std::array<char, kPathChunk> chunk;
    const Word next = address + path.size();
    const std::size_t size = std::min(chunk.size(), kLeastPage - next % kLeastPage);
    read(next, std::span(chunk).first(size));
    const std::size_t length = strnlen(chunk.data(), size);
    path.append(chunk.data(), length);
    if (length < size) return path;
  }
  throw CallError{ENAMETOOLONG};
}

Call::Call(pid_t thread)
    : thread_(thread),
      original_(thread),
      changed_(original_),
      stack_top_(original_.stack_pointer() - kRedZone) {}

Word Call::push(std::span<const char> bytes) {
  stack_top_ = (stack_top_ - bytes.size()) / kStackAlignment * kStackAlignment;
  memory().write(stack_top_, bytes);
  return stack_top_;
}

void Call::set_argument(int index, Word value) {
  changed_.set_argument(index, value);
  is_changed_ = true;
}

void Call::replace_with(long number, std::initializer_list<Word> arguments) {
  changed_.set_number(number);
  int index = 0;
  for (const Word argument : arguments) set_argument(index++, argument);
}

void Call::then(Epilogue epilogue) { epilogue_ = std::move(epilogue); }

void Call::answer(long result) { answer_ = result; }

bool Call::start() {
  if (answer_) {
    original_.set_number(kNoCall);
    original_.set_result(*answer_);
    original_.store(thread_);
    return false;
  }
  if (is_changed_) changed_.store(thread_);
  return is_changed_ || epilogue_;
}

void Call::finish() {
  long result = Registers(thread_).result();
  try {
    if (epilogue_) result = epilogue_(result);
  } catch (const CallError& failure) {
    result = -failure.code;
  }
  original_.set_result(result);
  original_.store(thread_);
}

std::optional<long> thread_figure(pid_t thread, const std::string& file, const std::string& key) {
  std::ifstream lines(absl::StrCat("/proc/", thread, "/", file));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key)) return std::strtol(line.c_str() + key.size(), nullptr, 0);
  }
  return std::nullopt;
}

}  // namespace caulk::shadow

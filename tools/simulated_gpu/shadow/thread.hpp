// A thread of the program that is stopped at a system call: its registers and its memory.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

namespace caulk::shadow {

using Word = std::uint64_t;

// All that differs between processors.
class Registers {
 public:
  explicit Registers(pid_t thread);
  void store(pid_t thread) const;

  long number() const { return number_; }
  void set_number(long number) { number_ = number; }
  Word argument(int index) const;
  void set_argument(int index, Word value);
  long result() const;
  void set_result(long result);
  Word stack_pointer() const;

 private:
  user_regs_struct values_{};
  long number_ = 0;
};

class Memory {
 public:
  explicit Memory(pid_t thread) : thread_(thread) {}

  void read(Word address, std::span<char> bytes) const;
  void write(Word address, std::span<const char> bytes) const;
  std::string read_path(Word address) const;

  template <typename Value>
  Value read(Word address) const {
    Value value;
    read(address, {reinterpret_cast<char*>(&value), sizeof value});
    return value;
  }

  template <typename Value>
  void write_value(Word address, const Value& value) const {
    write(address, {reinterpret_cast<const char*>(&value), sizeof value});
  }

 private:
  pid_t thread_;
};

// A system call that has yet to start. Left alone, it runs as the program made it.
class Call {
 public:
  // Is given what the kernel returned, and gives what the program gets.
  using Epilogue = std::function<long(long result)>;

  explicit Call(pid_t thread);

  pid_t thread() const { return thread_; }
  Memory memory() const { return Memory(thread_); }
  long number() const { return original_.number(); }
  Word argument(int index) const { return original_.argument(index); }
  int int_argument(int index) const { return static_cast<int>(argument(index)); }

  // Puts bytes on the thread's stack, for the length of the call, and returns their address.
  Word push(std::span<const char> bytes);
  Word push_text(const std::string& text) { return push(std::span(text.c_str(), text.size() + 1)); }
  void set_argument(int index, Word value);
  void replace_with(long number, std::initializer_list<Word> arguments);
  void then(Epilogue epilogue);
  // The kernel does nothing, and the program gets this result.
  void answer(long result);

  // Returns whether the thread must be stopped again for `finish`.
  bool start();
  // Gives the program its registers back, since it counts on the kernel to keep them.
  void finish();

 private:
  pid_t thread_;
  Registers original_;
  Registers changed_;
  Word stack_top_;
  Epilogue epilogue_;
  std::optional<long> answer_;
  bool is_changed_ = false;
};

// From /proc, where the number after `key` is in C's notation.
std::optional<long> thread_figure(pid_t thread, const std::string& file, const std::string& key);

}  // namespace caulk::shadow

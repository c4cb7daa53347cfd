#pragma once

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "sys/text.h"

namespace dirwatch::sys {

/// A failure that ends what was being done, worded as one line for the user. Outcomes that are
/// expected of a changing file system (gone, denied) are returned as errno values instead.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(vformatted(format, fmt::make_format_args(args...))) {}
};

/// Another process holds something that this one needs for itself.
class InUse : public Error {
 public:
  using Error::Error;
};

/// The system is out of memory or descriptors, which may pass.
class Shortage : public Error {
 public:
  using Error::Error;
};

inline bool is_shortage(int error) {
  return error == ENOMEM || error == EMFILE || error == ENFILE;
}

inline std::string describe(int error) {
  return std::generic_category().message(error);
}

/// Throws "<message>: <what errno says>".
template <typename... Args>
[[noreturn]] void throw_errno(fmt::format_string<Args...> format, Args&&... args) {
  const int error = errno;
  const std::string message = vformatted(format, fmt::make_format_args(args...));
  if (is_shortage(error)) throw Shortage("{}: {}", message, describe(error));
  throw Error("{}: {}", message, describe(error));
}

/// Checks an invariant, in release builds too. Going on after a broken one could cost a file, so
/// the run ends, and what was not delivered is left for the next run.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) [[unlikely]] {
    throw std::logic_error(std::string("internal error; it should hold that ") + invariant);
  }
}

}  // namespace dirwatch::sys

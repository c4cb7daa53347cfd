#include "model/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "sys/error.h"

namespace dirwatch {
namespace {

constexpr size_t kJitStackSize = size_t{1} << 20U;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

PCRE2_SPTR bytes_of(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.data());
}

/// What one thread needs for matching.
struct Matcher {
  Owned<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), &pcre2_match_data_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr),
                                     &pcre2_match_context_free};
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(kJitStackSize, kJitStackSize, nullptr),
                               &pcre2_jit_stack_free};

  Matcher() { pcre2_jit_stack_assign(context.get(), nullptr, stack.get()); }
};

}  // namespace

Pattern Pattern::regex(const std::string& regex, bool ignore_case) {
  Pattern pattern(regex);
  const std::optional<Failure> failure = pattern.add(regex, ignore_case);
  if (!failure) return pattern;
  const bool like_glob =
      regex.starts_with('*') || regex.starts_with('?') || regex.find("**") != std::string::npos;
  throw sys::Error(
      "bad regex '{}' at position {}: {}{}", regex, failure->offset, failure->message,
      like_glob ? R"( (it looks like a glob; -g selects by those, and as a regex *.c is \.c$))"
                : "");
}

std::optional<Pattern::Failure> Pattern::add(const std::string& regex, bool ignore_case) {
  int error = 0;
  size_t offset = 0;
  const auto compile = [&](uint32_t options, std::vector<Code>& codes) {
    options |= PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | (ignore_case ? PCRE2_CASELESS : 0);
    pcre2_code* code =
        pcre2_compile(bytes_of(regex), regex.size(), options, &error, &offset, nullptr);
    if (code == nullptr) return false;
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    codes.emplace_back(code, &pcre2_code_free);
    return true;
  };
  if (!compile(sys::is_utf8(regex) ? PCRE2_UTF | PCRE2_UCP : 0, as_characters_)) {
    std::array<PCRE2_UCHAR, 256> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    return Failure{reinterpret_cast<const char*>(message.data()), offset};
  }
  // A regex that names a character past U+00FF does not compile for bytes. That is no error: it
  // just matches no name that is not UTF-8.
  compile(0, as_bytes_);
  return std::nullopt;
}

Pattern::Result Pattern::search(std::string_view text, uint32_t most_steps) const {
  thread_local const Matcher matcher;
  pcre2_set_match_limit(matcher.context.get(), most_steps);
  const bool is_utf8 = sys::is_utf8(text);
  for (const Code& code : is_utf8 ? as_characters_ : as_bytes_) {
    const int result =
        pcre2_match(code.get(), bytes_of(text), text.size(), 0, is_utf8 ? PCRE2_NO_UTF_CHECK : 0,
                    matcher.data.get(), matcher.context.get());
    if (result >= 0) return Result::Yes;
    const bool not_utf8 = result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21;
    if (result != PCRE2_ERROR_NOMATCH && !not_utf8) return Result::Runaway;
  }
  return Result::No;
}

}  // namespace dirwatch

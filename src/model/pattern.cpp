#include "model/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "model/glob.h"
#include "sys/error.h"

namespace dirwatch {
namespace {

/// Far more steps than a sane pattern needs for a path, and a few milliseconds at most.
constexpr uint32_t kMatchLimit = 1'000'000;
/// A sane pattern may go back over each byte of a long line several times.
constexpr uint32_t kLineMatchLimit = 100'000'000;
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

  explicit Matcher(uint32_t limit) {
    pcre2_set_match_limit(context.get(), limit);
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  }

  Pattern::Result match(const std::vector<std::shared_ptr<pcre2_code>>& codes,
                        std::string_view text, uint32_t options) const {
    for (const std::shared_ptr<pcre2_code>& code : codes) {
      const int result = pcre2_match(code.get(), bytes_of(text), text.size(), 0, options,
                                     data.get(), context.get());
      if (result >= 0) return Pattern::Result::Yes;
      const bool not_utf8 = result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21;
      if (result != PCRE2_ERROR_NOMATCH && !not_utf8) return Pattern::Result::Runaway;
    }
    return Pattern::Result::No;
  }
};

}  // namespace

Pattern Pattern::regex(const std::string& regex, bool ignore_case) {
  Failure failure;
  Pattern pattern(regex);
  pattern.add(regex, ignore_case, failure);
  if (failure.message.empty()) return pattern;
  const bool like_glob =
      regex.starts_with('*') || regex.starts_with('?') || regex.find("**") != std::string::npos;
  throw sys::Error(
      "bad regex '{}' at position {}: {}{}", regex, failure.offset, failure.message,
      like_glob ? R"( (it looks like a glob; -g selects by those, and as a regex *.c is \.c$))"
                : "");
}

Pattern Pattern::glob(const std::string& glob, bool ignore_case, BraceBudget& budget) try {
  // PCRE2 limits the size of a compiled regex, so the words of a long range are spread over
  // several.
  constexpr size_t kFullRegex = 4096;
  Pattern pattern(glob);
  const std::vector<std::string> words = expand_braces(glob, budget);
  for (auto word = words.begin(); word != words.end();) {
    std::string regex = "^(?:" + glob_to_regex(*word++);
    while (word != words.end() && regex.size() < kFullRegex) regex += '|' + glob_to_regex(*word++);
    Failure failure;
    pattern.add(regex + ")$", ignore_case, failure);
    if (!failure.message.empty()) throw sys::Error("{}", failure.message);
  }
  return pattern;
} catch (const sys::Error& error) {
  throw sys::Error("bad glob '{}': {}", glob, error.what());
}

void Pattern::add(const std::string& regex, bool ignore_case, Failure& failure) {
  const uint32_t options = PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | (ignore_case ? PCRE2_CASELESS : 0);
  if (!sys::is_utf8(regex)) {
    as_bytes_.push_back(compile(regex, options, failure));
    as_characters_.push_back(as_bytes_.back());
    return;
  }
  as_characters_.push_back(compile(regex, options | PCRE2_UTF | PCRE2_UCP, failure));
  // A regex that names a character past U+00FF does not compile for bytes. That is no error: it
  // just matches no name that is not UTF-8.
  Failure only_characters;
  if (Code code = compile(regex, options, only_characters)) as_bytes_.push_back(std::move(code));
}

Pattern::Code Pattern::compile(const std::string& regex, uint32_t options, Failure& failure) {
  int error = 0;
  pcre2_code* code =
      pcre2_compile(bytes_of(regex), regex.size(), options, &error, &failure.offset, nullptr);
  if (code == nullptr) {
    std::array<PCRE2_UCHAR, 256> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    failure.message = reinterpret_cast<const char*>(message.data());
    return nullptr;
  }
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  return {code, &pcre2_code_free};
}

Pattern::Result Pattern::match(std::string_view name) const {
  thread_local const Matcher matcher(kMatchLimit);
  return matcher.match(sys::is_utf8(name) ? as_characters_ : as_bytes_, name, 0);
}

Pattern::Result Pattern::match_line(std::string_view line) const {
  thread_local const Matcher matcher(kLineMatchLimit);
  return sys::is_utf8(line) ? matcher.match(as_characters_, line, PCRE2_NO_UTF_CHECK)
                            : matcher.match(as_bytes_, line, 0);
}

}  // namespace dirwatch

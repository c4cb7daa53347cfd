#include "model/braces.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "sys/error.h"

namespace dirwatch {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kMostWords = 10'000;
constexpr int kDeepestNesting = 100;

void require_few(uint64_t words) {
  if (words > kMostWords)
    throw sys::Error("its braces give more than {} names; use * or [0-9]", kMostWords);
}

/// The parts between the commas of the braces that `text` starts with. There are none unless the
/// braces close after a comma or two dots of their own.
std::vector<std::string_view> choices_in(std::string_view text) {
  std::vector<std::string_view> choices;
  bool has_dots = false;
  for (size_t at = 1, start = 1, depth = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest[0] == '\\') {
      ++at;
    } else if (rest[0] == '{') {
      ++depth;
    } else if (depth > 0) {
      if (rest[0] == '}') --depth;
    } else if (rest[0] == ',' || (rest[0] == '}' && (has_dots || !choices.empty()))) {
      choices.push_back(text.substr(start, at - start));
      if (rest[0] == '}') return choices;
      start = at + 1;
    } else if (rest.starts_with("..") && !rest.starts_with("..}")) {
      has_dots = true;
    }
  }
  return {};
}

std::optional<int64_t> integer_in(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<int64_t> letter_in(std::string_view text) {
  if (text.size() != 1 || std::isalpha(static_cast<unsigned char>(text[0])) == 0)
    return std::nullopt;
  return text[0];
}

/// Empty if `text` is not FIRST..LAST or FIRST..LAST..STEP.
Words range_in(std::string_view text) {
  const std::vector<std::string_view> parts = sys::split(text, '.');
  const bool has_step = parts.size() == 5 && parts[3].empty();
  if ((parts.size() != 3 && !has_step) || !parts[1].empty()) return {};
  const bool has_letters = letter_in(parts[0]).has_value();
  const auto end_in = has_letters ? letter_in : integer_in;
  const std::optional<int64_t> first = end_in(parts[0]);
  const std::optional<int64_t> last = end_in(parts[2]);
  const std::optional<int64_t> step = has_step ? integer_in(parts[4]) : 1;
  if (!first || !last || !step) return {};

  // Unsigned numbers hold the distance between any two signed ones.
  const auto distance = [](int64_t one, int64_t other) {
    return static_cast<uint64_t>(std::max(one, other)) -
           static_cast<uint64_t>(std::min(one, other));
  };
  const uint64_t stride = std::max<uint64_t>(distance(*step, 0), 1);
  const uint64_t steps = distance(*first, *last) / stride;
  require_few(steps);
  const auto is_padded = [](std::string_view end) {
    if (end.starts_with('-')) end.remove_prefix(1);
    return end.size() > 1 && end.starts_with('0');
  };
  const size_t width =
      is_padded(parts[0]) || is_padded(parts[2]) ? std::max(parts[0].size(), parts[2].size()) : 1;
  Words words;
  for (uint64_t i = 0; i <= steps; ++i) {
    const auto value =
        static_cast<int64_t>(static_cast<uint64_t>(*first) + (*first < *last ? i : -i) * stride);
    words.push_back(has_letters ? std::string{'\\', static_cast<char>(value)}
                                : sys::formatted("{:0{}}", value, width));
  }
  return words;
}

}  // namespace

void BraceBudget::spend(size_t more_names, size_t more_bytes) {
  if (more_names > names || more_bytes > bytes) {
    throw sys::Error("the braces of all globs give more than {} names or {} MiB; use * or [0-9]",
                     kNames, kBytes >> 20U);
  }
  names -= more_names;
  bytes -= more_bytes;
}

Words expand_braces(std::string_view text, BraceBudget& budget, int depth) {
  if (depth > kDeepestNesting)
    throw sys::Error("its braces nest more than {} deep", kDeepestNesting);
  Words words{""};
  // Bash leaves {} alone at the start, for the sake of find -exec.
  for (size_t at = 0; at < text.size();) {
    const bool may_open = text[at] == '{' && (at > 0 || !text.starts_with("{}"));
    const auto choices = may_open ? choices_in(text.substr(at)) : std::vector<std::string_view>();
    if (choices.empty()) {
      at += text[at] == '\\' ? 2U : 1U;
      continue;
    }
    const size_t end =
        static_cast<size_t>(choices.back().data() - text.data()) + choices.back().size() + 1;
    const std::string_view whole = text.substr(at, end - at);
    const bool is_list = whole.find(',') != std::string_view::npos;
    Words middles = is_list ? Words() : range_in(choices.front());
    for (size_t i = 0; is_list && i < choices.size(); ++i) {
      std::ranges::move(expand_braces(choices[i], budget, depth + 1), std::back_inserter(middles));
      require_few(middles.size());
    }
    if (middles.empty()) middles.emplace_back(whole);
    require_few(words.size() * middles.size());
    Words longer;
    for (const std::string& word : words) {
      for (const std::string& middle : middles) {
        budget.spend(0, word.size() + at + middle.size());
        longer.push_back(std::string(word).append(text.substr(0, at)).append(middle));
      }
    }
    words = std::move(longer);
    text.remove_prefix(end);
    at = 0;
  }
  if (words.size() > 1) budget.spend(depth == 0 ? words.size() : 0, words.size() * text.size());
  for (std::string& word : words) word += text;
  return words;
}

}  // namespace dirwatch

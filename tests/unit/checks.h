#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "sys/error.h"

namespace dirwatch::test {

using Words = std::vector<std::string>;

/// The message of the Error that `action` throws; empty if it throws none.
template <typename Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const sys::Error& error) {
    return error.what();
  }
  return {};
}

inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace dirwatch::test

template <>
struct doctest::StringMaker<dirwatch::test::Words> {
  static String convert(const dirwatch::test::Words& words) {
    std::string text;
    for (const std::string& word : words) text += '[' + word + ']';
    return text.c_str();
  }
};

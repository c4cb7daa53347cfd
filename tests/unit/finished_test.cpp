#include "model/finished.h"

#include "checks.h"

namespace dirwatch::test {

TEST_CASE("the verdict on a file follows from the evidence and the policy") {
  using enum LastSeen;
  using enum sys::Writer;
  using enum Verdict::State;
  struct Row {
    Evidence evidence;
    Duration settle;
    Verdict verdict;  ///< With a part of the reason.
  };
  constexpr bool kPolled = true;
  constexpr bool kBlank = true;
  constexpr bool kGuess = true;
  const std::vector<Row> rows{
      // A writer outweighs everything, and is looked for less and less often.
      {{Present, Closed}, 0s, {Held, "open for writing", false, 50ms}},
      {{Present, Nothing, false, false, 300ms}, 0s, {Held, "open for writing", false, 300ms}},
      {{Present, Nothing, kPolled, false, 1h}, 0s, {Held, "open for writing", false, 2s}},
      // Proof.
      {{Unknown, Closed, false, kBlank}, 0s, {Finished, "closed"}},
      {{None, Written}, 0s, {Finished, "no writer"}},
      {{None, Placed, false, kBlank}, 0s, {Finished, "no writer"}},
      {{None, Created, false, kBlank, 50ms}, 0s, {Soon, "just been created", false, 200ms}},
      {{None, Created, false, kBlank, 250ms}, 0s, {Finished, "no writer"}},
      // Guesses.
      {{Unknown, Placed}, 0s, {Finished, "in place", kGuess}},
      {{Unknown, Nothing, false, false, 400ms}, 0s, {Soon, "a second", false, 600ms}},
      {{Unknown, Nothing, false, kBlank, 1s}, 0s, {Finished, "a second", kGuess}},
      {{Unknown, Created, false, false, 1s}, 0s, {Finished, "a second", kGuess}},
      {{Unknown, Created, false, kBlank, 1min}, 0s, {Held, "not been closed", false, 4min}},
      {{Unknown, Written, false, false, 1min}, 0s, {Held, "not been closed", false, 4min}},
      {{Unknown, Written, false, false, 5min}, 0s, {Finished, "never closed", kGuess}},
      {{Unknown, Nothing, kPolled, false, 1500ms}, 0s, {Soon, "second poll", false, 500ms}},
      {{None, Nothing, kPolled, false, 2s}, 0s, {Finished, "between polls", kGuess}},
      // --settle comes on top of each.
      {{None, Closed, false, false, 1s}, 3s, {Held, "--settle", false, 2s}},
      {{Unknown, Closed, false, false, 3s}, 3s, {Finished, "closed"}},
      {{Unknown, Nothing, false, false, 100ms}, 300ms, {Held, "--settle", false, 200ms}},
      {{Unknown, Nothing, false, false, 300ms}, 300ms, {Soon, "a second", false, 700ms}},
      {{Unknown, Written, false, false, 5min}, 6min, {Held, "--settle", false, 1min}},
      {{Unknown, Nothing, kPolled, false, 2s, 1min}, 3min, {Held, "--settle", false, 2min}},
      {{Unknown, Nothing, kPolled, false, 0s, 3min}, 3min, {Soon, "second poll", false, 2s}},
  };
  for (size_t row = 0; row < rows.size(); ++row) {
    CAPTURE(row);
    const Verdict& wanted = rows[row].verdict;
    const Verdict verdict = judge(rows[row].evidence, {rows[row].settle, 2s});
    CHECK((verdict.state == wanted.state));
    CHECK(mentions(verdict.reason, wanted.reason));
    CHECK(verdict.is_guess == wanted.is_guess);
    CHECK(verdict.wait.count() == wanted.wait.count());
  }
}

TEST_CASE("a reported file stays finished until it changes or gets a writer") {
  const sys::FileInfo info{.type = FileType::File, .links = 1, .inode = 7};
  sys::FileInfo grown = info;
  grown.size = 1;
  const Change closed{.stamp = Stamp::of(info)};
  const Change guessed{.is_guess = true, .stamp = Stamp::of(info)};
  const auto verdict = [](sys::Probe probe, const Change& change, Duration quiet = 0s) {
    const Verdict found = judge(Evidence::of(probe, change, quiet));
    return std::string(!found.finished() ? "wait" : found.is_guess ? "guess" : "sure");
  };
  using enum sys::Writer;
  CHECK(verdict({Unknown, info}, closed) == "sure");
  CHECK(verdict({Unknown, info}, guessed) == "guess");
  CHECK(verdict({None, info}, guessed) == "sure");
  CHECK(verdict({Present, info}, closed) == "wait");
  CHECK(verdict({None, grown}, closed) == "sure");
  CHECK(verdict({Unknown, grown}, closed) == "wait");
  CHECK(verdict({Unknown, grown}, closed, 1s) == "guess");
}

}  // namespace dirwatch::test

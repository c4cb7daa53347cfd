#include "model/finished.h"

#include "checks.h"

namespace dirwatch::test {

TEST_CASE("the verdict on a file follows from the evidence and the policy") {
  using enum LastSeen;
  using enum sys::Writer;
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
      {{Present, Closed}, 0s, {Needs::Close, "open for writing", 50ms}},
      {{Present, Nothing, false, false, 300ms}, 0s, {Needs::Close, "open for writing", 300ms}},
      {{Present, Nothing, kPolled, false, 1h}, 0s, {Needs::Close, "open for writing", 2s}},
      // Proof.
      {{Unknown, Closed, false, kBlank}, 0s, {Needs::Nothing, "closed"}},
      {{None, Written}, 0s, {Needs::Nothing, "no writer"}},
      {{None, Placed, false, kBlank}, 0s, {Needs::Nothing, "no writer"}},
      {{None, Created, false, kBlank, 50ms}, 0s, {Needs::Moment, "just been created", 200ms}},
      {{None, Created, false, kBlank, 250ms}, 0s, {Needs::Nothing, "no writer"}},
      // Guesses.
      {{Unknown, Placed}, 0s, {Needs::Nothing, "in place", 0s, kGuess}},
      {{Unknown, Nothing, false, false, 400ms}, 0s, {Needs::Moment, "a second", 600ms}},
      {{Unknown, Nothing, false, kBlank, 1s}, 0s, {Needs::Nothing, "a second", 0s, kGuess}},
      {{Unknown, Created, false, false, 1s}, 0s, {Needs::Nothing, "a second", 0s, kGuess}},
      {{Unknown, Created, false, kBlank, 1min}, 0s, {Needs::Close, "not been closed", 4min}},
      {{Unknown, Written, false, false, 1min}, 0s, {Needs::Close, "not been closed", 4min}},
      {{Unknown, Written, false, false, 5min}, 0s, {Needs::Nothing, "never closed", 0s, kGuess}},
      {{Unknown, Nothing, kPolled, false, 1500ms}, 0s, {Needs::Moment, "second poll", 500ms}},
      {{Unknown, Nothing, kPolled, false, 2s}, 0s, {Needs::Nothing, "between polls", 0s, kGuess}},
      {{None, Nothing, kPolled, false, 2s}, 0s, {Needs::Nothing, "between polls"}},
      {{.is_old = true}, 0s, {Needs::Nothing, "an hour ago", 0s, kGuess}},
      {{.is_polled = true, .is_old = true}, 3s, {Needs::Nothing, "an hour ago", 0s, kGuess}},
      // What is no file has no writer, and what tar has yet to replace is not finished.
      {{.is_regular = false}, 0s, {Needs::Nothing, "cannot have a writer"}},
      {{.writer = None, .last_seen = Closed, .quiet = 2h, .is_placeholder = true},
       0s,
       {Needs::Content, "mode 000", 2s}},
      // --settle comes on top of each.
      {{None, Closed, false, false, 1s}, 3s, {Needs::Settling, "--settle", 2s}},
      {{Unknown, Closed, false, false, 3s}, 3s, {Needs::Nothing, "closed"}},
      {{Unknown, Nothing, false, false, 100ms}, 300ms, {Needs::Settling, "--settle", 200ms}},
      {{Unknown, Nothing, false, false, 300ms}, 300ms, {Needs::Moment, "a second", 700ms}},
      {{Unknown, Written, false, false, 5min}, 6min, {Needs::Settling, "--settle", 1min}},
      {{Unknown, Nothing, kPolled, false, 2s, 1min}, 3min, {Needs::Settling, "--settle", 2min}},
      {{Unknown, Nothing, kPolled, false, 0s, 3min}, 3min, {Needs::Moment, "second poll", 2s}},
  };
  for (size_t row = 0; row < rows.size(); ++row) {
    CAPTURE(row);
    const Verdict& wanted = rows[row].verdict;
    const Verdict verdict = judge(rows[row].evidence, {rows[row].settle, 2s});
    CHECK((verdict.needs == wanted.needs));
    CHECK(mentions(verdict.reason, wanted.reason));
    CHECK(verdict.is_guess == wanted.is_guess);
    CHECK(verdict.wait.count() == wanted.wait.count());
  }
}

TEST_CASE("the default wait follows from the proof, the file system and what is at stake") {
  using enum LastSeen;
  using enum sys::Writer;
  struct Row {
    Evidence evidence;
    Duration to_report;
    Duration to_take;
    bool is_guess;  ///< When it is taken.
  };
  constexpr bool kGuess = true;
  constexpr FileSystem kFuse{.is_remote = true};
  constexpr FileSystem kSmb{.is_remote = true, .share = sys::Share::Smb};
  constexpr FileSystem kNfs{.is_remote = true, .share = sys::Share::Nfs};
  constexpr FileSystem kExported{.share = sys::Share::Nfs};
  const std::vector<Row> rows{
      // Renamed or linked into place on a local disk, and closed.
      {{.last_seen = Closed, .was_renamed = true}, 0s, 0s, false},
      {{.writer = None, .last_seen = Placed, .was_renamed = true}, 0s, 0s, false},
      {{.writer = None, .last_seen = Created}, 0s, 0s, false},
      {{.is_regular = false}, 0s, 0s, false},
      // Written in place.
      {{.last_seen = Closed}, 0s, 2s, false},
      {{.writer = None}, 0s, 2s, false},
      {{.last_seen = Closed, .reopenings = 1}, 0s, 4s, false},
      {{.last_seen = Closed, .reopenings = 4}, 0s, 32s, false},
      {{.last_seen = Closed, .reopenings = 255}, 0s, 40s, false},
      {{.writer = None, .is_polled = true}, 2s, 2s, false},
      // Guesses.
      {{}, 1s, 40s, kGuess},
      {{.last_seen = Placed, .was_renamed = true}, 0s, 40s, kGuess},
      {{.last_seen = Written}, 5min, 5min, kGuess},
      {{.is_polled = true, .file_system = kFuse}, 2s, 40s, kGuess},
      {{.last_seen = Closed, .file_system = kFuse}, 0s, 40s, kGuess},
      {{.is_polled = true, .file_system = kSmb}, 2s, 40s, kGuess},
      {{.is_polled = true, .age = 40s, .file_system = kSmb}, 2s, 2s, kGuess},
      {{.is_old = true}, 0s, 0s, kGuess},
      // NFS.
      {{.writer = None, .is_polled = true, .file_system = kNfs}, 2s, 2s, false},
      {{.is_polled = true, .file_system = kNfs}, 40s, 40s, kGuess},
      {{.writer = None, .last_seen = Closed, .file_system = kExported, .may_be_nfs = true},
       40s,
       40s,
       kGuess},
      {{.writer = None, .last_seen = Closed, .file_system = kExported}, 0s, 40s, kGuess},
      // With a companion that was written after it.
      {{.has_marker = true}, 1s, 2s, kGuess},
      {{.last_seen = Closed, .has_marker = true, .reopenings = 3}, 0s, 2s, false},
      {{.is_polled = true, .file_system = kNfs, .has_marker = true}, 2s, 2s, kGuess},
      // A folder, which has five seconds of its own.
      {{.writer = None, .is_folder = true}, 5s, 5s, false},
      {{.is_folder = true}, 5s, 40s, kGuess},
      {{.has_marker = true, .is_folder = true}, 5s, 5s, false},
  };
  for (size_t row = 0; row < rows.size(); ++row) {
    CAPTURE(row);
    const auto verdict = [&](Duration quiet, bool takes_files, std::optional<Duration> settle) {
      Evidence evidence = rows[row].evidence;
      evidence.quiet = quiet;
      return judge(evidence, {settle, 2s, takes_files, 5s});
    };
    for (const bool takes_files : {false, true}) {
      CAPTURE(takes_files);
      const Duration wait = takes_files ? rows[row].to_take : rows[row].to_report;
      CHECK(verdict(wait, takes_files, {}).finished());
      if (wait > 0s) CHECK(verdict(wait - 1ms, takes_files, {}).wait.count() == 1'000'000);
    }
    CHECK(verdict(1h, true, {}).is_guess == rows[row].is_guess);
    // --settle replaces the wait, and leaves a guess a guess.
    CHECK(verdict(1h, true, 0s).is_guess == rows[row].is_guess);
    CHECK(verdict(5s, true, 3s).finished() == (rows[row].evidence.last_seen != Written));
  }
}

TEST_CASE("a reported file stays finished until it changes or gets a writer") {
  const sys::FileInfo info{.type = FileType::File, .permissions = 0644, .links = 1, .inode = 7};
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

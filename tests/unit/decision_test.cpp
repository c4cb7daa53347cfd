#include "deliver/queue/decision.h"

#include "checks.h"

namespace dirwatch::test {
namespace {

using deliver::Decision;
using deliver::PathRecord;
using deliver::Report;

constexpr Instant kEnd(1h);
constexpr Stamp kVersion{7, 1, WallTime(1s)};

/// Such as "retry in 2s" or "failed, stuck, again in 1s".
std::string summary_of(const Decision& decision, const PathRecord& record) {
  constexpr std::array kSteps = {"", "wait", "retry", "park"};
  constexpr std::array kOutcomes = {"done", "failed", "noted", "skipped", "retimed"};
  constexpr std::array kSources = {"", ", taken", ", stuck", ", changed"};
  const auto when = [](Instant due) {
    return due == kNever ? "" : sys::formatted(" in {:g}s", in_seconds(due - kEnd));
  };
  std::string text = decision.step == Decision::Step::Finish
                         ? kOutcomes.at(static_cast<size_t>(decision.outcome))
                         : kSteps.at(static_cast<size_t>(decision.step)) + when(decision.due);
  text += kSources.at(static_cast<size_t>(decision.fate));
  if (record.relapse) text += ", again" + when(record.relapse->due);
  return text;
}

/// One path, whose jobs end in the given ways, one after the other.
struct Jobs {
  DeliveryOptions options{};
  deliver::Moment moment{.now = kEnd};
  Report::Whereabouts whereabouts = Report::Whereabouts::InPlace;
  PathRecord record{};

  Words end(std::initializer_list<Report::Ending> endings) {
    Words summaries;
    for (const Report::Ending& ending : endings) {
      const Report report{.ending = ending,
                          .file = {.path = "/in/a", .stamp = kVersion},
                          .seen = kVersion,
                          .has_run = true,
                          .whereabouts = whereabouts};
      summaries.push_back(summary_of(decide(record, report, options, moment), record));
    }
    return summaries;
  }

  /// What the job after `count` such endings comes to.
  std::string after(int count, const Report::Ending& ending) {
    for (; count > 0; --count) end({ending});
    return end({ending}).front();
  }

  deliver::Order next_order() const {
    deliver::Order order;
    instruct(order, record, kEnd);
    return order;
  }

  Receipt::Outcome hear_of(EventKind kind, Stamp stamp = kVersion) {
    return hear(record,
                {.change = {.kind = kind, .stamp = stamp}, .outcome = Receipt::Outcome::Done},
                kEnd);
  }
};

Report::Ending unmoved() {
  return Report::Troubled{Report::Troubled::Cause::Disk, "the move failed",
                          std::make_shared<deliver::Handled>(deliver::Handled{kVersion})};
}

TEST_CASE("what follows each way in which a job can end") {
  using Span = Report::Unready::Span;
  using Blame = Report::Failed::Cause;
  using Trouble = Report::Troubled::Cause;
  struct Row {
    Report::Ending ending;
    std::string watching;
    std::string with_retries;
    std::string single_scan;
  };
  const std::vector<Row> table = {
      {Report::Done{}, "done", "done", "done"},
      {Report::Cancelled{}, "wait in 0s", "wait in 0s", "wait in 0s"},
      {Report::Skipped{Report::Skipped::Why::Absent, ""}, "skipped", "skipped", "skipped"},
      {Report::Unready{Span::Moment, "", 2s}, "wait in 2s", "wait in 2s", "wait in 2s"},
      {Report::Unready{Span::Finite, "", 2s}, "wait in 2s", "wait in 2s", "wait in 2s"},
      {Report::Unready{Span::Long, "", 2s}, "wait in 2s", "wait in 2s", "skipped"},
      {Report::Incomplete{"", "", true}, "park", "park", "park"},
      {Report::Incomplete{"", "", false}, "park in 1s", "park in 1s", "park"},
      {Report::Changed{false, true}, "wait in 0s", "wait in 0s", "wait in 0s"},
      {Report::Failed{Blame::Command, "x"}, "failed", "retry in 1s", "failed"},
      {Report::Failed{Blame::NotNow, "x"}, "retry in 1s", "retry in 1s", "failed"},
      {Report::Failed{Blame::Refusal, "x"}, "failed", "failed", "failed"},
      {Report::Troubled{Trouble::Shortage, "x"}, "wait in 0s", "wait in 0s", "wait in 0s"},
      {Report::Troubled{Trouble::Setup, "x"}, "failed", "wait in 1s", "failed"},
      {Report::Troubled{Trouble::Disk, "x"}, "failed, again in 1s", "wait in 1s", "failed"},
      {unmoved(), "failed, stuck, again in 1s", "wait in 1s, stuck", "failed, stuck"},
  };
  for (const Row& row : table) {
    CAPTURE(&row - table.data());
    CHECK(Jobs{}.after(0, row.ending) == row.watching);
    CHECK(Jobs{.options = {.retries = 1}}.after(0, row.ending) == row.with_retries);
    CHECK(Jobs{.options = {.scan_only = true}}.after(0, row.ending) == row.single_scan);
  }
}

TEST_CASE_FIXTURE(Jobs, "a command is retried as often as asked, and not now costs no retry") {
  const Report::Failed failure{Report::Failed::Cause::Command, "x"};
  const Report::Failed not_now{Report::Failed::Cause::NotNow, "x"};
  options.retries = 2;
  CHECK(end({failure, not_now, failure, failure}) ==
        Words{"retry in 1s", "retry in 2s", "retry in 2s", "failed"});
  CHECK(after(100, not_now) == "retry in 60s");
  moment.is_closed = true;
  CHECK(after(0, not_now) == "failed");
}

TEST_CASE_FIXTURE(Jobs, "a move that fails is reported once, and tried for ever without a run") {
  CHECK(end({unmoved(), unmoved()}) ==
        Words{"failed, stuck, again in 1s", "skipped, stuck, again in 2s"});
  CHECK(after(100, unmoved()) == "skipped, stuck, again in 60s");
  REQUIRE(next_order().handled);
  CHECK_FALSE(record.life());

  SUBCASE("until it works") {
    whereabouts = Report::Whereabouts::Taken;
    CHECK(after(0, Report::Done{}) == "done, taken");
    CHECK_FALSE(next_order().handled);
  }
  SUBCASE("the event for giving it its name back is no news") {
    CHECK(hear_of(EventKind::MovedTo) == Receipt::Outcome::Skipped);
    CHECK(next_order().handled->stamp.same_version(kVersion));
  }
  SUBCASE("a new mtime is carried over, but not from another file that had the same") {
    Entry touch{.change = {.stamp = kVersion},
                .outcome = Receipt::Outcome::Retimed,
                .former_mtime = kVersion.mtime};
    touch.change.stamp.mtime += 1h;
    const Stamp touched = touch.change.stamp;
    ++touch.change.stamp.size;
    hear(record, touch, {});
    CHECK(next_order().handled->stamp.same_version(kVersion));
    touch.change.stamp = touched;
    hear(record, touch, {});
    CHECK(next_order().handled->stamp.same_version(touched));
  }
  SUBCASE("a close is, though the stamp is the same") {
    CHECK(hear_of(EventKind::CloseWrite) == Receipt::Outcome::Done);
    CHECK_FALSE(next_order().handled->stamp.same_version(kVersion));
  }
}

TEST_CASE_FIXTURE(Jobs, "a file that changes in each run gets pauses, and in the end fails") {
  Report::Changed changed{false, true};
  SUBCASE("written") {}
  SUBCASE("replaced") {
    changed.was_replaced = true;
  }
  SUBCASE("with moves") {
    options.delete_done = true;
  }
  CHECK(Jobs{.options = {.scan_only = true}}.end({changed, changed, changed}) ==
        Words{"wait in 0s", "wait in 0s", "failed"});
  CHECK(end({changed, changed, changed, changed}) ==
        Words{"wait in 0s", "wait in 0s", "wait in 0.1s", "wait in 0.2s"});
  CHECK(after(24, changed) == "wait in 2s");
  CHECK(after(0, changed) == "failed");
}

TEST_CASE_FIXTURE(Jobs, "a batch that has succeeded leaves a changed file to a later one") {
  options.exec_batch = {"load"};
  CHECK(after(0, Report::Changed{false, true}) == "done, changed");
}

TEST_CASE_FIXTURE(Jobs, "dirwatch's own removal of a file is not reported, and the next one is") {
  options.events.add(kRemoved);
  whereabouts = Report::Whereabouts::Taken;
  end({Report::Done{}});
  CHECK(hear_of(EventKind::MovedFrom) == Receipt::Outcome::Noted);
  CHECK(hear_of(EventKind::MovedFrom) == Receipt::Outcome::Done);
}

}  // namespace
}  // namespace dirwatch::test

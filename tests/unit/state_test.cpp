#include "state/state.h"

#include "checks.h"

namespace dirwatch::test {
namespace {

Receipt receipt_for(const std::string& path, Receipt::Outcome outcome, int64_t size = 1,
                    Receipt::Fate fate = Receipt::Fate::Stays) {
  return {.change = {.below_at = 4, .path = path, .stamp = {7, size, WallTime(1s)}},
          .outcome = outcome,
          .fate = fate};
}

struct StateFixture {
  using Outcome = Receipt::Outcome;
  using Fate = Receipt::Fate;

  void give(Receipt receipt) {
    receipt.time = clock += 1s;
    state.note_outcome(receipt);
    state.acknowledge(std::move(receipt));
  }
  void deliver(const std::string& path, int64_t size = 1) {
    give(receipt_for(path, Outcome::Done, size));
  }
  void fail(const std::string& path, Fate fate, const std::string& moved_to = "") {
    Receipt receipt = receipt_for(path, Outcome::Failed, 1, fate);
    receipt.attempts = 1;
    receipt.moved_to = moved_to;
    receipt.time = clock += 1s;
    state.note_failure(receipt.place(), receipt);
    give(receipt);
  }
  void remove(const std::string& path) {
    give({.change = {.kind = EventKind::Delete, .path = path}});
  }
  void retime(const std::string& path, Duration from, Duration to) {
    give({.change = {.path = path, .stamp = {7, 1, WallTime(to)}},
          .outcome = Outcome::Retimed,
          .former_mtime = WallTime(from)});
  }
  void commit() {
    const Commit commit = state.begin_commit();
    store->write(commit);
    state.end_commit(commit, true);
  }

  /// "path size mtime".
  static Words files_of(const Recall& recall, const std::string& path = "/") {
    Words files;
    recall(path, [&](const KnownFile& file) {
      files.push_back(
          sys::formatted("{} {} {}", file.path, file.stamp.size, epoch_seconds(file.stamp.mtime)));
    });
    return files;
  }
  Words known(const std::string& path = "/") { return files_of(state.recaller(), path); }
  Words after_crash() const { return files_of(State(store).recaller()); }
  Words failed() {
    commit();
    Words paths;
    for (const Receipt& receipt : store->ledger().failures) paths.push_back(receipt.place());
    return paths;
  }

  std::shared_ptr<Store> store = std::make_shared<Store>();
  State state{store};
  WallTime clock;
};

}  // namespace

TEST_CASE_FIXTURE(
    StateFixture,
    "a recall sees saved and unsaved files in one order, and a crash only the saved") {
  for (const char* path : {"/in/b", "/in/d", "/in/f", "/in-2/x"}) deliver(path);
  commit();
  for (const char* path : {"/in/a", "/in/d", "/in/e", "/in/g", "/in0"}) deliver(path, 2);
  remove("/in/b");
  CHECK(known("/in") == Words{"/in/a 2 1", "/in/d 2 1", "/in/e 2 1", "/in/f 1 1", "/in/g 2 1"});
  CHECK(known("/in/d") == Words{"/in/d 2 1"});
  CHECK(after_crash() == Words{"/in-2/x 1 1", "/in/b 1 1", "/in/d 1 1", "/in/f 1 1"});
  const Words before = known();
  commit();
  CHECK(after_crash() == before);
  CHECK_FALSE(state.changed());
}

TEST_CASE_FIXTURE(StateFixture,
                  "a new mtime goes only to the version that had the old one, and keeps its hash") {
  Receipt hashed = receipt_for("/in/a", Outcome::Done);
  hashed.change.hash = ContentHash{1, UINT64_MAX};
  give(hashed);
  deliver("/in/b");
  SUBCASE("saved") {
    commit();
  }
  SUBCASE("unsaved") {}
  retime("/in/a", 1s, 5s);
  retime("/in/a", 5s, 6s);
  retime("/in/b", 2s, 5s);
  retime("/in/c", 1s, 5s);
  CHECK(known() == Words{"/in/a 1 6", "/in/b 1 1"});
  commit();
  CHECK(after_crash() == Words{"/in/a 1 6", "/in/b 1 1"});
  store->visit("/in/a", [&](const KnownFile& file) { CHECK(file.hash == hashed.change.hash); });
}

TEST_CASE_FIXTURE(StateFixture,
                  "what comes during a commit, or after one that failed, is in the next") {
  deliver("/in/a");
  state.set_added("/in", true);
  state.end_commit(state.begin_commit(), false);
  deliver("/in/b");
  const Commit second = state.begin_commit();
  deliver("/in/c");
  store->write(second);
  state.end_commit(second, true);
  CHECK(after_crash() == Words{"/in/a 1 1", "/in/b 1 1"});
  CHECK(State(store).added_paths() == Words{"/in"});
  commit();
  CHECK(after_crash().size() == 3);
}

TEST_CASE_FIXTURE(
    StateFixture,
    "a roll-back forgets deliveries and baselines, but not what has been done to files") {
  deliver("/in/moved");
  commit();
  deliver("/in/printed");
  state.note_baseline("/in");
  state.set_added("/in", true);
  fail("/in/moved", Fate::Taken);
  remove("/in/moved");
  Receipt made = receipt_for("/in/source", Outcome::Done);
  made.output = std::make_shared<Change>(Change{.path = "/out/made"});
  give(made);
  state.note_use({"/in/a.done", "/in/a", 1, UINT64_MAX}, true);
  state.roll_back();

  CHECK(failed() == Words{"/in/moved"});
  CHECK(after_crash().empty());
  CHECK_FALSE(state.has_baseline("/in"));
  CHECK(State(store).added_paths() == Words{"/in"});
  CHECK(store->history().size() == 1);
  const Ledger ledger = store->ledger();
  REQUIRE(ledger.outputs.size() == 1);
  CHECK(ledger.outputs[0].source == "/in/source");
  REQUIRE(ledger.uses.size() == 1);
  CHECK(ledger.uses[0].file_version == UINT64_MAX);
  state.note_use(ledger.uses[0], false);
  commit();
  CHECK(store->ledger().uses.empty());
}

TEST_CASE_FIXTURE(StateFixture, "each file that is set aside is a failure of its own") {
  fail("/in/daily", Fate::Taken, "/failed/daily");
  fail("/in/daily", Fate::Taken, "/failed/daily.1");
  commit();
  state = State(store);
  deliver("/in/daily");
  CHECK(failed() == Words{"/failed/daily", "/failed/daily.1"});
  state.note_failure("/failed/daily", std::nullopt);
  CHECK(failed() == Words{"/failed/daily.1"});
}

TEST_CASE_FIXTURE(StateFixture, "a file whose move has failed is not known, so a start finds it") {
  deliver("/in/a");
  commit();
  fail("/in/a", Fate::Stuck);
  commit();
  CHECK(after_crash().empty());
  const Receipt stuck = store->ledger().failures.at(0);
  CHECK(stuck.fate == Fate::Stuck);
  CHECK(stuck.change.stamp.same_version({7, 1, WallTime(1s)}));
}

TEST_CASE_FIXTURE(StateFixture, "the history keeps the last outcomes, over several commits") {
  Receipt receipt = receipt_for("/in/a", Outcome::Done);
  for (receipt.attempts = 0; receipt.attempts <= kLongestHistory + 30; ++receipt.attempts) {
    state.note_outcome(receipt);
    if (receipt.attempts == 20) commit();
  }
  commit();
  const std::vector<Receipt> history = store->history();
  REQUIRE(history.size() == kLongestHistory);
  CHECK(history.front().attempts == 31);
  CHECK(history.back().attempts == kLongestHistory + 30);
}

TEST_CASE_FIXTURE(StateFixture,
                  "a commit stores each file, however its rows fall into statements") {
  for (const int count : {63, 64, 65, 200}) {
    Words expected;
    for (int number = 0; number < count; ++number) {
      const std::string path = sys::formatted("/in/{:03}", number);
      deliver(path, count + number);
      expected.push_back(sys::formatted("{} {} 1", path, count + number));
    }
    commit();
    CHECK(after_crash() == expected);
  }
}

}  // namespace dirwatch::test

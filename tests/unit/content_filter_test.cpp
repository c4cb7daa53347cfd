#include "content/content_filter.h"

#include <filesystem>
#include <fstream>
#include <utility>

#include "checks.h"

namespace dirwatch::test {
namespace {

/// A ContentFilter on a real directory, whose jobs run when the test says so.
class ContentRig {
 public:
  ContentRig() { REQUIRE(::mkdtemp(root.data()) != nullptr); }
  ContentRig(const ContentRig&) = delete;
  ContentRig& operator=(const ContentRig&) = delete;
  ~ContentRig() { std::filesystem::remove_all(root); }

  Change seen(const std::string& name, Novelty novelty = Novelty::Changed) const {
    const sys::FileInfo info = sys::stat_path(root + '/' + name, sys::Follow::No);
    return {.kind = novelty == Novelty::Removed ? EventKind::Delete : EventKind::CloseWrite,
            .type = info.error == 0 ? info.type : FileType::File,
            .novelty = novelty,
            .below_at = static_cast<uint32_t>(root.size() + 1),
            .path = root + '/' + name,
            .stamp = Stamp::of(info)};
  }

  Change write(const std::string& name, const std::string& bytes,
               Novelty novelty = Novelty::Changed) const {
    std::ofstream(root + '/' + name) << bytes;
    return seen(name, novelty);
  }

  void step() {
    filter.step([this] { return is_open; }, [this](Entry&& it) { hear(std::move(it)); });
  }

  /// What is passed on until nothing is left to do.
  Words run() {
    do {
      step();
      for (const auto& job : std::exchange(jobs_->queued, {})) job();
      step();
    } while ((is_open && filter.has_work()) || !jobs_->queued.empty());
    return std::exchange(heard_, {});
  }

  Words run(Change&& change) {
    filter.accept({std::move(change)});
    return run();
  }

  void settle(Receipt::Outcome outcome) { filter.on_receipt({.change = last, .outcome = outcome}); }

  void deliver(const std::string& name, const std::string& bytes) {
    CHECK(run(write(name, bytes, Novelty::New)) == Words{name});
    settle(Receipt::Outcome::Done);
  }

 private:
  struct Jobs final : sys::Executor {
    void submit(std::function<void()> job) override { queued.push_back(std::move(job)); }
    void wake() override {}
    std::vector<std::function<void()>> queued;
  };

  void hear(Entry&& entry) {
    if (entry.is_scan_end()) return heard_.push_back("end");
    heard_.push_back((entry.is_work() ? "" : "noted ") +
                     std::string((last = entry.change).below()));
  }

  std::shared_ptr<Jobs> jobs_ = std::make_shared<Jobs>();
  Words heard_;

 public:
  std::string root = std::filesystem::temp_directory_path() / "dirwatch-XXXXXX";
  bool is_open = true;
  Change last;
  ContentFilter filter{jobs_, false, kAdded};
};

}  // namespace

TEST_CASE_FIXTURE(ContentRig, "the hash is XXH3-128, which state files hold") {
  deliver("a", "");
  CHECK(last.hash == ContentHash{0x99aa06d3014798d8, 0x6001c324468d497f});
}

TEST_CASE_FIXTURE(ContentRig, "only other bytes are a change") {
  std::string bytes(300'000, 'x');
  deliver("a", bytes);
  CHECK(run(write("a", bytes)) == Words{"noted a"});
  bytes.back() = 'y';
  CHECK(run(write("a", bytes)) == Words{"a"});
}

TEST_CASE_FIXTURE(ContentRig, "a file that was removed or taken away is news again") {
  deliver("a", "1");
  CHECK(run(seen("a", Novelty::Removed)) == Words{"a"});
  CHECK(run(write("a", "1")) == Words{"a"});
  filter.on_receipt(
      {.change = last, .outcome = Receipt::Outcome::Done, .fate = Receipt::Fate::Taken});
  CHECK(run(write("a", "1")) == Words{"a"});
}

TEST_CASE_FIXTURE(ContentRig, "a repeat waits for the receipt of the first, and makes up for it") {
  CHECK(run(write("a", "1", Novelty::New)) == Words{"a"});
  CHECK(run(write("a", "1")).empty());
  settle(Receipt::Outcome::Failed);
  CHECK(run() == Words{"a"});
  CHECK(run(write("a", "1")).empty());
  settle(Receipt::Outcome::Done);
  CHECK(run() == Words{"noted a"});
}

TEST_CASE_FIXTURE(ContentRig, "a change that is overtaken by a write leaves the verdict to it") {
  deliver("a", "1");
  filter.accept({write("a", "1")});
  write("a", "");
  CHECK(run().empty());
  CHECK(run(write("a", "1")) == Words{"noted a"});

  std::ofstream writer(root + "/a");
  Change truncated = seen("a");
  truncated.may_probe = true;
  CHECK(run(std::move(truncated)).empty());
}

TEST_CASE_FIXTURE(ContentRig, "a write that comes before the baseline has been read is a change") {
  write("a", "1");
  std::filesystem::last_write_time(root + "/a", std::chrono::file_clock::now() - 1h);
  filter.accept({seen("a", Novelty::New), Receipt::Outcome::Noted});
  CHECK(run(write("a", "2")) == Words{"noted a", "a"});
}

TEST_CASE_FIXTURE(ContentRig, "a file that keeps growing is reported though it cannot be read") {
  deliver("a", "1");
  filter.accept({write("a", "12")});
  write("a", "123");
  CHECK(run() == Words{"a"});
  CHECK_FALSE(last.hash);
}

TEST_CASE_FIXTURE(ContentRig, "a recalled file without a hash gets one, unless it has changed") {
  const std::vector<Change> files{write("a", "1"), write("b", "1")};
  filter.recall(root, [&](const std::string&, const auto& visit) {
    for (const Change& file : files) visit({file.path, file.type, file.stamp});
  });
  write("b", "22");
  CHECK(run() == Words{"noted a"});
  CHECK(run(write("a", "1")) == Words{"noted a"});
  CHECK(run(seen("b")) == Words{"b"});
}

TEST_CASE_FIXTURE(ContentRig, "a state that cannot be read is an error, and not an empty one") {
  filter.recall(root, [](const std::string&, const auto&) { throw sys::Error("damaged"); });
  CHECK(refusal([&] { run(write("a", "1")); }) == "damaged");
}

TEST_CASE_FIXTURE(ContentRig, "no symlink below the PATH is followed") {
  std::filesystem::create_directory(root + "/d");
  Change file = write("d/a", "1", Novelty::New);
  std::filesystem::rename(root + "/d", root + "/private");
  std::filesystem::create_symlink("private", root + "/d");
  CHECK(run(std::move(file)) == Words{"d/a"});
  CHECK_FALSE(last.hash);

  deliver("e", "private");
  std::filesystem::remove(root + "/e");
  std::filesystem::create_symlink("private", root + "/e");
  CHECK(run(seen("e")) == Words{"e"});
  CHECK(last.hash);
}

TEST_CASE_FIXTURE(ContentRig, "it fills up while delivery has no room, and keeps the order") {
  is_open = false;
  const Change file = write("a", "1", Novelty::New);
  Words wanted;
  for (; filter.has_room(); wanted.emplace_back("a")) filter.accept({Change(file)});
  filter.accept(Entry::scan_end());
  wanted.emplace_back("end");
  CHECK(run().empty());
  is_open = true;
  CHECK(filter.has_work());
  CHECK(run() == wanted);
  CHECK(filter.is_idle());
}

}  // namespace dirwatch::test

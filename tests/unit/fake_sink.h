#pragma once

#include <deque>

#include "deliver/records/sink.h"
#include "sys/thread_pool.h"

namespace dirwatch::test {

/// A pipe or a file that keeps what it is given, and the calls that it gets.
struct FakeSink final : Sink {
  bool is_file = false;
  size_t room = SIZE_MAX;                      ///< Of a pipe.
  std::function<void()> before_write = [] {};  ///< It may throw.
  std::function<void(std::string_view call)> observe = [](std::string_view) {};
  std::string text;

  size_t write(std::string_view records, const std::string& /*batch*/) override {
    before_write();
    const size_t size = std::min(room, records.size());
    room -= size;
    text += records.substr(0, size);
    return size;
  }
  bool may_block() const override { return is_file; }
  void end_batch(const std::string& /*batch*/) override { observe("end"); }
  std::vector<Segment> sync() override {
    observe("sync");
    return {};
  }
  void publish() override { observe("publish"); }
};

/// Jobs run when the test says so.
struct JobQueue final : sys::Executor {
  std::deque<std::function<void()>> jobs;
  bool woken = false;

  /// May put something around each job, at the moment that it is submitted.
  std::function<std::function<void()>(std::function<void()>)> wrap = [](auto job) { return job; };

  void submit(std::function<void()> job) override { jobs.push_back(wrap(std::move(job))); }
  void wake() override { woken = true; }

  bool run_one() {
    if (jobs.empty()) return false;
    const std::function<void()> job = std::move(jobs.front());
    jobs.pop_front();
    job();
    return true;
  }
};

}  // namespace dirwatch::test

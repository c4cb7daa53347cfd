#include "delivery_rig.h"

#include <utility>

#include <sys/mman.h>

namespace dirwatch::test {

Dirwatch::Dirwatch(std::shared_ptr<FakeKernel> kernel, FakeFiles::Locks& locks, Config config)
    : config(std::move(config)),
      store(this->config.delivery.keeps_state() ? std::make_shared<Store>() : nullptr),
      kernel_(std::move(kernel)),
      locks_(locks) {
  executor_->wrap = [this](std::function<void()> job) {
    return [this, job = std::move(job), order = std::exchange(last_order_, nullptr)] {
      void* outer = std::exchange(current_order, order);
      job();
      current_order = outer;
    };
  };
}

Config Dirwatch::config_for(std::vector<std::string> paths, bool keeps_state) {
  Config config;
  config.paths = std::move(paths);
  config.quiet = true;
  config.watch.settle = config.delivery.settle = 0s;
  config.catch_up = config.watch.keeps_state = keeps_state;
  config.delivery.state_file = keeps_state ? "/state" : "";
  config.delivery.sets.filter = config.watch.filter =
      std::make_shared<Filter>(FilterRules{.max_depth = UINT64_MAX});
  return config;
}

template <typename Action>
void Dirwatch::on_its_own(Action action) {
  FakeDisk& disk = kernel_->disk;
  const bool hides_events = !config.watch.uses_inotify();
  if (hides_events) kernel_->has_inotify = false;
  action();
  kernel_->has_inotify = true;
  for (; !kernel_->jobs.empty(); kernel_->jobs.pop_front()) {
    scans_.push_back(std::move(kernel_->jobs.front()));
  }
  is_woken_ = std::exchange(kernel_->woken, false) || is_woken_;
  if (!run && !hides_events) disk.queue.clear();
}

void Dirwatch::start() {
  outcome.reset();
  files = std::make_shared<FakeFiles>(*kernel_, locks_, ++kernel_->instances);
  const auto new_process = [this] {
    std::shared_ptr<void> order = on_order();
    last_order_ = order.get();
    return std::make_unique<FakeProcess>(
        [this, order](const sys::Launch& launch, const int& signal) {
          return command(launch, signal);
        });
  };
  const auto new_kernel = [this] {
    if (run) on_reset();
    return kernel_;
  };
  on_its_own([&] {
    run.emplace(config,
                Environment{.executor = executor_,
                            .new_kernel = new_kernel,
                            .system = {files, new_process},
                            .open_sink = [this](const std::vector<Segment>&) { return sink; },
                            .store = store},
                now());
  });
  on_start(*files);
}

void Dirwatch::kill() {
  files->die();
  executor_->jobs.clear();
}

void Dirwatch::stop() {
  if (!run) return;
  kill();
  on_its_own([&] { run.reset(); });
  executor_->jobs.clear();
  scans_.clear();
}

bool Dirwatch::turn(bool with_jobs) {
  if (!is_running()) return false;
  const bool has_events =
      config.watch.uses_inotify() && run->awaits_events() && !kernel_->disk.queue.empty();
  const bool is_woken = std::exchange(executor_->woken, false);
  if (std::exchange(is_woken_, false) || is_woken || has_events || run->next_step() <= now()) {
    on_its_own([&] { outcome = run->step(now(), has_events); });
  } else if (!scans_.empty()) {
    const std::function<void()> scan = std::move(scans_.front());
    scans_.pop_front();
    on_its_own(scan);
  } else {
    return with_jobs && executor_->run_one();
  }
  return true;
}

CapturedLog::CapturedLog()
    : file_(::memfd_create("log", MFD_CLOEXEC)), stderr_(::dup(STDERR_FILENO)) {
  ::dup2(file_.get(), STDERR_FILENO);
}

CapturedLog::~CapturedLog() {
  ::dup2(stderr_.get(), STDERR_FILENO);
}

std::string CapturedLog::take() {
  std::string text(static_cast<size_t>(::lseek(file_.get(), 0, SEEK_CUR)), '\0');
  if (text.empty()) return text;
  std::ignore = ::pread(file_.get(), text.data(), text.size(), 0);
  ::lseek(file_.get(), 0, SEEK_SET);
  return text;
}

}  // namespace dirwatch::test

#include "run/verdict.h"

#include "sys/log.h"

namespace dirwatch {
namespace {

constexpr size_t kMostNamed = 3;
/// What a PATH is once the condition holds for it, in the order of Until.
constexpr std::array kWhenMet{"ready", "exist", "gone", "empty", "listening", "matched"};

/// "a is open; b is empty; and 7 more": those of `named`, which stand for `total`, and then the
/// files that wait for a companion.
std::string listed(Delivery& delivery, std::vector<Obstacle> named, size_t total) {
  const size_t parked = delivery.counts().parked;
  // Among other queued files, the first few need not be these.
  const size_t room = delivery.counts().queued == 0 ? kMostNamed - named.size() : 0;
  for (const auto& it : delivery.waiting(std::min(parked, room))) named.push_back(it);
  if (named.empty() && parked > 0)
    return sys::counted(parked, "file") + " waiting because of --with or --without";
  std::string text;
  for (const Obstacle& it : named) add_part(text, it.subject + ' ' + it.reason);
  total += parked;
  if (total > named.size()) add_part(text, sys::formatted("and {} more", total - named.size()));
  return text;
}

std::string held_list(const Pipeline& pipeline) {
  const Holds& holds = pipeline.watcher().holds();
  return listed(pipeline.delivery(), holds.obstacles(kMostNamed), holds.size());
}

/// As a user would type it: "5m", "1.5s", "50ms".
std::string duration_text(Duration duration) {
  for (const auto& [unit, name] : {std::pair<Duration, char>{24h, 'd'}, {1h, 'h'}, {1min, 'm'}}) {
    if (duration >= unit && duration % unit == 0s) {
      return sys::formatted("{}{}", duration / unit, name);
    }
  }
  if (duration > 0s && duration < 1s) return sys::formatted("{:g}ms", in_seconds(1000 * duration));
  return sys::formatted("{:g}s", in_seconds(duration));
}

/// How far the run has come towards what it was told to wait for.
std::string progress_text(const Config& config, const Pipeline& pipeline) {
  if (config.watch.until) return {};
  if (const std::optional<uint64_t> count = config.delivery.count) {
    return sys::formatted("{} of {}", pipeline.recorder().delivered(),
                          sys::counted(*count, "event"));
  }
  if (config.idle) return "never idle for " + duration_text(*config.idle);
  if (!config.watch.scan_only) return "nothing was reported";
  return pipeline.scan_reported() ? "the scan was over" : "the scan was not over";
}

/// What is in the way below the PATHs.
std::string obstacles_text(const Config& config, const Pipeline& pipeline, std::string& hint) {
  const std::optional<Until> until = config.watch.until;
  Watcher& watcher = pipeline.watcher();
  if (watcher.stopped()) return "no PATH was being watched";
  if (until && watcher.condition_met()) {
    return pipeline.delivery().counts().parked > 0 ? held_list(pipeline) : "the condition held";
  }
  // Without --until, a PATH that has no file is an obstacle only if new files are waited for.
  const bool wants_files = config.watch.events.overlaps(kAdded) &&
                           (config.delivery.count || !(config.idle || config.watch.scan_only));
  if (!until && !wants_files) return held_list(pipeline);

  const Shortfall shortfall = watcher.condition().shortfall(kMostNamed);
  std::string text;
  if (until) {
    text = sys::formatted("{} of {} paths {}", shortfall.paths_met, shortfall.paths,
                          kWhenMet[static_cast<size_t>(*until)]);
  }
  add_part(text, until || shortfall.lacking > 0
                     ? listed(pipeline.delivery(), shortfall.obstacles, shortfall.lacking)
                     : held_list(pipeline));
  if (shortfall.exists_would_do) {
    hint = "for a socket use --until listening, and for a file that stays open --until exists";
    if (config.delivery.count) hint += ", in place of -n";
  }
  return text;
}

void explain_timeout(const Config& config, const Pipeline& pipeline, EndReason reason) {
  const std::optional<Duration> limit =
      reason == EndReason::Duration ? config.duration : config.timeout;
  std::string when = "timed out after " + duration_text(limit.value_or(0s));
  if (reason == EndReason::ScanOver) when = "after one scan";
  if (reason == EndReason::ProcessEnded) {
    when = sys::formatted("process {} has ended", config.pid.value());
  }
  if (reason == EndReason::ReaderGone) when = "the reader of stdout has gone";

  std::string text = progress_text(config, pipeline);
  std::string hint;
  add_part(text, obstacles_text(config, pipeline, hint));
  if (const uint64_t count = pipeline.undelivered(); count > 0) {
    add_part(text, sys::counted(count, "event") + " not delivered");
  }
  sys::log_line(when + ": " + text);
  say(config, hint);
}

}  // namespace

void add_part(std::string& text, const std::string& part) {
  if (!part.empty()) text += (text.empty() ? "" : "; ") + part;
}

bool is_unmet(const Config& config, const Pipeline& pipeline, EndReason reason) {
  if (reason == EndReason::Unless) return true;
  if (config.watch.until) {
    // Whatever has ended the run, a wait must not look like a success if its condition never held.
    return !pipeline.watcher().condition_met() || pipeline.delivery().counts().parked > 0 ||
           (is_cut_off(reason) && pipeline.undelivered() > 0);
  }
  const bool has_count = config.delivery.count.has_value();
  if (pipeline.delivery().count_met()) return false;
  if (reason == EndReason::Duration && config.watch.scan_only) {
    return !pipeline.scan_reported() || pipeline.undelivered() > 0;
  }
  if (reason == EndReason::ProcessEnded) {
    return has_count || (config.idle && pipeline.watcher().has_unfinished_files());
  }
  if (reason != EndReason::Timeout) return reason == EndReason::ScanOver && has_count;
  return has_count || config.idle || config.watch.scan_only || pipeline.recorder().delivered() == 0;
}

std::string held_files_text(const Pipeline& pipeline) {
  if (pipeline.held() == 0) return {};
  return sys::counted(pipeline.held(), "file") + " held and not reported: " + held_list(pipeline);
}

ExitStatus pass_verdict(const Config& config, const Pipeline& pipeline, EndReason reason,
                        const Outcome& so_far) {
  const bool has_reader = reason != EndReason::ReaderGone;
  ExitStatus status = has_reader && pipeline.failed() > 0 ? ExitStatus::Undelivered : so_far.status;
  if (status == ExitStatus::Done) {
    if (has_reader && config.watch.scan_only && pipeline.watcher().sees_trouble()) {
      status = ExitStatus::Error;
    } else if (is_unmet(config, pipeline, reason)) {
      status = ExitStatus::Timeout;
    }
  }
  if (status == ExitStatus::Timeout && so_far.signal == 0 && reason != EndReason::Unless) {
    explain_timeout(config, pipeline, reason);
  } else if (is_cut_off(reason) || reason == EndReason::ProcessEnded) {
    say(config, held_files_text(pipeline));
  }
  return status;
}

}  // namespace dirwatch

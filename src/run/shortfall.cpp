#include "run/shortfall.h"

#include "sys/text.h"

namespace dirwatch {
namespace {

constexpr size_t kMostNamed = 3;

void add_part(std::string& text, const std::string& part) {
  if (!part.empty()) text += (text.empty() ? "" : "; ") + part;
}

/// "a is open; b is empty; and 7 more".
std::string listed(const std::vector<Obstacle>& named, size_t total) {
  std::string text;
  for (const Obstacle& it : named) add_part(text, it.subject + ' ' + it.reason);
  if (total > named.size()) add_part(text, sys::formatted("and {} more", total - named.size()));
  return text;
}

std::string_view word_for(Until until) {
  switch (until) {
    case Until::Ready: return "ready";
    case Until::Exists: return "exist";
    case Until::Gone: return "gone";
    default: return "empty";
  }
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
std::string obstacles_text(const Config& config, Watcher& watcher, std::string& hint) {
  const std::optional<Until> until = config.watch.until;
  if (watcher.stopped()) return "no PATH was being watched";
  if (until && watcher.condition_met()) return "the condition held";
  // Without --until, a PATH that has no file is an obstacle only if new files are waited for.
  const bool wants_files = config.watch.events.overlaps(kAdded) &&
                           (config.delivery.count || !(config.idle || config.watch.scan_only));
  if (!until && !wants_files) return listed(watcher.held(kMostNamed), watcher.held_files());

  const Shortfall shortfall = watcher.shortfall(kMostNamed);
  std::string text;
  if (until)
    text =
        sys::formatted("{} of {} paths {}", shortfall.paths_met, shortfall.paths, word_for(*until));
  add_part(text, until || shortfall.lacking > 0
                     ? listed(shortfall.obstacles, shortfall.lacking)
                     : listed(watcher.held(kMostNamed), watcher.held_files()));
  if (shortfall.exists_would_do)
    hint = "to wait for a socket, or for a file that stays open, use --until exists";
  return text;
}

}  // namespace

std::string held_files_text(const Watcher& watcher) {
  const size_t count = watcher.held_files();
  if (count == 0) return {};
  return sys::formatted("{} held and not reported: {}", sys::counted(count, "file"),
                        listed(watcher.held(kMostNamed), count));
}

Lack lack_of(const Config& config, const Pipeline& pipeline) {
  Lack lack{progress_text(config, pipeline), {}};
  add_part(lack.text, obstacles_text(config, pipeline.watcher(), lack.hint));
  if (const size_t count = pipeline.undelivered(); count > 0) {
    add_part(lack.text, sys::counted(count, "event") + " not delivered");
  }
  return lack;
}

std::string duration_text(Duration duration) {
  for (const auto& [unit, name] : {std::pair<Duration, char>{24h, 'd'}, {1h, 'h'}, {1min, 'm'}}) {
    if (duration >= unit && duration % unit == 0s)
      return sys::formatted("{}{}", duration / unit, name);
  }
  if (duration > 0s && duration < 1s) return sys::formatted("{:g}ms", in_seconds(1000 * duration));
  return sys::formatted("{:g}s", in_seconds(duration));
}

}  // namespace dirwatch

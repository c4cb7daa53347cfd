#include "run/top.h"

#include <csignal>

#include "deliver/records/table.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

constexpr Duration kBetweenDrawings = 1s;

bool can_draw() {
  const char* terminal = std::getenv("TERM");
  return ::isatty(STDOUT_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

Top::Top(const Config& config, Pipeline& pipeline, Tally& tally)
    : options_(config.delivery.records), pipeline_(pipeline), tally_(tally) {
  if (!config.watch.scan_only) {
    if (options_.style != RecordStyle::Json && can_draw())
      signals_ = sys::SignalQueue{SIGWINCH, SIGTSTP};
  } else if (pipeline.lacks_baseline()) {
    say(config, "The first run only takes the sizes; the next one shows what has changed since.");
  }
}

void Top::step(Instant now, sys::Poller& poller) {
  if (period_start_ == kNever && pipeline_.watcher().established()) period_start_ = now;
  bool is_due = period_start_ <= now - kBetweenDrawings;
  if (is_due) {
    fold();
    tally_.measure_rates(now - std::exchange(period_start_, now));
  }
  if (period_start_ != kNever) poller.wake_at(period_start_ + kBetweenDrawings);
  if (!signals_) return;
  poller.add(signals_->fd(), POLLIN);
  if (const auto signal = poller.found(signals_->fd()) != 0 ? signals_->take() : std::nullopt) {
    is_due = true;
    if (signal->number == SIGTSTP) {
      if (!sys::is_in_background()) draw(Cursor::Below);
      sys::suspend_own_group();
      sys::block_signals({SIGTSTP});
    }
  }
  if (is_due && !sys::is_in_background()) draw(Cursor::AtStart);
}

bool Top::finish() {
  fold();
  if (signals_) draw(Cursor::Below);
  const bool is_json = options_.style == RecordStyle::Json;
  return signals_ || sys::print(is_json ? json_table(tally_) : plain_table(tally_));
}

void Top::fold() {
  tally_.fold(std::bind_front(&Feedback::has_directory, &pipeline_.watcher().feedback()));
}

/// One write puts the new lines over the old ones and erases only what is left of those, so nothing
/// flickers. Wrapping is off meanwhile, in case the terminal has other ideas of a name's width.
void Top::draw(Cursor cursor) const {
  const std::string table = live_table(tally_, sys::window_size(), options_.allows_colour);
  std::string text = "\r\033[?7l" + sys::replaced(table, '\n', "\033[K\r\n") + "\033[J\033[?7h";
  if (cursor == Cursor::AtStart)
    text += sys::formatted("\033[{}A", std::ranges::count(table, '\n'));
  // If the terminal has hung up, a SIGHUP ends the run.
  std::ignore = sys::write_all(STDOUT_FILENO, text);
  sys::set_drawing_below(cursor == Cursor::AtStart);
}

}  // namespace dirwatch

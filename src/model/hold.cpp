#include "model/hold.h"

#include <algorithm>

namespace dirwatch {
namespace {

/// Changes a hold for one sighting. Events only say what is known of the file. Looks also have
/// judge() decide what it still needs.
class HoldStep {
 public:
  HoldStep(Hold& hold, const Setting& setting)
      : hold_(hold), setting_(setting), is_new_(hold.since == Instant{}) {
    if (is_new_) hold.since = now_;
  }

  void operator()(const sighting::Touched& event) {
    restart(event.last_seen, event.kind);
    hold_.origin = event.origin;
    hold_.before = event.before;
  }

  void operator()(const sighting::Written& event) {
    const std::optional<Hold::Before> before =
        is_new_                ? event.reported
        : hold_.awaits_close() ? hold_.before
                               : Hold::Before{hold_.seen.stamp, hold_.last_seen};
    // A file that is written without a break gets no look, which could find a better reason.
    if (hold_.last_seen == LastSeen::Written && hold_.verdict.reason == kJustChanged &&
        now_ - hold_.since >= kFirstLook) {
      hold_.verdict.reason = kOpenForWriting;
    }
    restart(LastSeen::Written);
    hold_.before = before;
  }

  void operator()(const sighting::StatusSet& /*event*/) {
    if (hold_.before) hold_.before->has_later_ctime = true;
  }

  /// The close may be among the lost events, so it is no longer waited for.
  void operator()(const sighting::EventsLost& /*event*/) {
    if (!hold_.awaits_close()) return;
    hold_.kind = hold_.kind.value_or(EventKind::Existing);
    hold_.last_seen = LastSeen::Nothing;
    hold_.before.reset();
    look_again_within(kFirstLook);
  }

  void operator()(const sighting::Arrived& event) {
    restart(event.last_seen, event.kind);
    count_reopening();
    hold_.origin = event.origin;
    hold_.was_renamed = event.kind == EventKind::MovedTo;
    if (!hold_.was_renamed && age_of(event.look) >= kServerCloses) suspect_nfs_client();
    keep(event.look);
    decide(evidence_of(event.look), event.look);
  }

  void operator()(const sighting::Listed& finding) {
    setting_.is_polled ? take_poll(finding) : take_scan(finding);
  }

  void operator()(const sighting::Looked& sighting) {
    const Look& look = sighting.look;
    const sys::FileInfo& info = look.probe.info;
    const Stamp& former = hold_.seen.stamp;
    const bool has_changed = former.known() && !former.same_version(look.stamp);
    if (has_changed && rules_.scan_only) {
      hold_.verdict = {Needs::Close, "is still changing"};
      return;
    }
    // A write whose event was lost has undone what a close or a rename had shown.
    if (has_changed && !former.same_but_for_mtime(look.stamp) && !hold_.awaits_close()) {
      hold_.last_seen = LastSeen::Nothing;
      hold_.was_renamed = false;
    }
    if (has_changed) hold_.quiet_since = now_;
    if (has_changed || look.probe.writer == sys::Writer::Present) hold_.delays_scan = false;
    if (settle_ > 0s && info.ctime <= setting_.wall_time) {
      hold_.quiet_since = std::max(hold_.quiet_since, now_ - (setting_.wall_time - info.ctime));
    }
    if (hold_.before && was_only_retimed(look)) hold_.last_seen = hold_.before->last_seen;
    hold_.before.reset();
    locate_writer(look);
    keep(look);

    const Evidence evidence = evidence_of(look);
    // With no lease to ask, a file that was made empty is taken to be open until its close.
    if (hold_.last_seen == LastSeen::Created && evidence.is_blank &&
        look.probe.writer == sys::Writer::Unknown) {
      hold_.last_seen = LastSeen::Written;
    }
    // The waits are for news. Delivery has to hear at once that a new mtime is none.
    if (sighting.is_news) {
      decide(evidence, look);
    } else {
      hold_.verdict = judge(evidence);
    }
    hold_.next_look = now_ + hold_.verdict.wait;
  }

  /// A file that is still held after its second poll delays the scan no longer, unless it is in a
  /// default wait, or only waits for its mtime to grow old enough to be trusted.
  void operator()(const sighting::PollEnded& poll) {
    const Duration young = setting_.file_system.mtime_step() + rules_.policy.poll_interval / 2;
    const Needs needs = hold_.verdict.needs;
    const bool is_worth_another =
        (needs == Needs::DefaultWait && hold_.seen.polled_at >= poll.start) ||
        (needs == Needs::Moment && hold_.seen.stamp.modified_within(young, setting_.wall_time));
    if (setting_.is_polled && !is_worth_another) hold_.delays_scan = false;
  }

 private:
  using WriterAt = Hold::WriterAt;

  /// A scan's look can only begin a hold. One that is there goes on, with a look of its own.
  void take_scan(const sighting::Listed& finding) {
    const Look& look = finding.look;
    hold_.kind = hold_.kind.value_or(finding.kind);
    suspect_nfs_client();
    if (is_new_ && look.is_in_doubt) {
      hold_.quiet_since = now_;
      hold_.seen.ctime = look.probe.info.ctime;
      holds_for_age();
    }
    if (!is_new_ || look.is_in_doubt) return look_again_within(kFirstLook);

    // A file in a new directory may be as young as that is, unless its ctime is needed to settle.
    const Duration age = age_of(look);
    const bool is_quiet =
        look.probe.writer != sys::Writer::Present && (!finding.just_arrived || settle_ > 0s);
    hold_.quiet_since = now_ - (is_quiet ? age : 0s);
    hold_.was_renamed = finding.kind == EventKind::MovedTo;
    hold_.delays_scan = !finding.just_arrived;
    keep(look);
    Evidence evidence = evidence_of(look);
    evidence.is_blank = evidence.is_blank && finding.just_arrived && age < 1s;
    decide(evidence, look);
    hold_.delays_scan = hold_.delays_scan && hold_.verdict.is_worth_waiting_for();
    look_again_within(hold_.verdict.needs == Needs::Age ? hold_.verdict.wait : kFirstLook);
  }

  void take_poll(const sighting::Listed& finding) {
    const Look& look = finding.look;
    const sys::FileInfo& info = look.probe.info;
    Hold::Seen& seen = hold_.seen;
    // A file that has gone since the listing keeps its age, until a poll shows what became of it.
    const WallTime ctime = info.error == 0 ? info.ctime : seen.ctime;
    const bool may_fill_unseen = setting_.file_system.may_fill_unseen(info);
    const uint64_t holes = may_fill_unseen ? info.holes : 0;
    const bool has_changed = !seen.stamp.same_version(look.stamp) || seen.holes != holes ||
                             (settle_ != 0s && seen.ctime != WallTime{} && seen.ctime != ctime);
    if (has_changed) {
      count_reopening();
      hold_.has_waited = false;
      hold_.kind = hold_.kind.value_or(finding.kind);
      hold_.delays_scan = !finding.just_arrived;
      hold_.writer_at = WriterAt::Anywhere;
      hold_.quiet_since = now_;
      // A server's clock may be behind, so a ctime counts only for a file that was there at the
      // start. --settle needs an old mtime too, except in a single scan, which cannot wait.
      const bool trusts_ctime = !finding.just_arrived && !may_fill_unseen &&
                                (!settle_ || rules_.scan_only ||
                                 !look.stamp.modified_within(kLongQuiet, setting_.wall_time));
      seen.head_start = trusts_ctime ? age_of(look) : 0s;
    }
    // The times of an open file may stand still until it is too old to be asked about.
    const bool may_be_open =
        look.probe.may_be_open.value_or(seen.may_be_open && seen.ctime == ctime);
    seen = {.stamp = look.stamp,
            .ctime = ctime,
            .writer = look.probe.writer,
            .may_be_open = may_be_open,
            .holes = holes,
            .head_start = may_be_open && !settle_ ? 0s : seen.head_start,
            .polled_at = now_};
    decide(evidence_of(look), look);
  }

  /// The file has just changed, so what looks have shown is void, and its quiet starts again.
  void restart(LastSeen last_seen, std::optional<EventKind> kind = {}) {
    // One event stands for two: the latest, unless only the earlier one is selected.
    const bool is_earlier_selected = hold_.kind && rules_.events.has(*hold_.kind);
    if (kind && (rules_.events.has(*kind) || !is_earlier_selected)) hold_.kind = kind;
    hold_.last_seen = last_seen;
    hold_.was_renamed = hold_.delays_scan = false;
    hold_.before.reset();
    hold_.seen = {};
    hold_.quiet_since = now_;
    hold_.verdict = {Needs::NewLook, hold_.verdict.reason};
    holds_for_age();
    look_again_within(kFirstLook);
  }

  void count_reopening() {
    if (hold_.has_waited && hold_.reopenings < UINT8_MAX) ++hold_.reopenings;
  }

  void look_again_within(Duration time) {
    hold_.next_look = std::min(hold_.next_look, now_ + time);
  }

  void keep(const Look& look) {
    hold_.seen = {look.stamp, look.probe.info.ctime, look.probe.writer};
  }

  /// Only delivery can tell whether a companion was written after its file. Until then each file is
  /// given the benefit of that, and delivery adds the rest of the wait if it was not.
  Evidence evidence_of(const Look& look) const {
    Evidence evidence =
        Evidence::of(look.probe, setting_.file_system, hold_.last_seen, now_ - hold_.quiet_since);
    evidence.is_polled = setting_.is_polled;
    evidence.age = evidence.quiet + hold_.seen.head_start;
    evidence.was_renamed = hold_.was_renamed;
    evidence.may_be_nfs = hold_.writer_at == WriterAt::Anywhere;
    evidence.may_be_open = hold_.seen.may_be_open;
    evidence.is_opened = look.is_opened;
    evidence.has_marker = rules_.has_companions;
    evidence.reopenings = hold_.reopenings;
    return evidence;
  }

  /// A look that is in doubt can show that a file has to wait, but not that it is finished.
  void decide(const Evidence& evidence, const Look& look) {
    if (look.probe.info.type != FileType::Directory && holds_for_age()) return;
    const Verdict verdict = judge(evidence, rules_.policy);
    if (verdict.finished() && look.is_in_doubt) return;
    hold_.verdict = verdict;
    if (verdict.needs != Needs::DefaultWait) return;
    hold_.has_waited = true;
    // Only a single scan sits such a wait out.
    hold_.delays_scan = hold_.delays_scan && rules_.scan_only;
  }

  /// Has a file that is too young for --min-age wait, and returns whether it is so. With no ctime,
  /// it has just changed or is gone.
  bool holds_for_age() {
    const WallTime now = setting_.wall_time;
    const Duration youth =
        rules_.filter.youth(hold_.seen.ctime == WallTime{} ? now : hold_.seen.ctime, now);
    if (youth == 0s || setting_.is_companion) {
      hold_.of_age_at = std::min(hold_.of_age_at, now_);
      return false;
    }
    hold_.of_age_at = now_ + youth;
    hold_.verdict = {.needs = Needs::Age, .reason = kYoungerThanMinAge, .wait = youth};
    hold_.delays_scan = false;
    return true;
  }

  /// Whether an IN_MODIFY only set the mtime, so that no close will follow. A write sets the mtime
  /// and the ctime to the present; a rename or a chmod then moves the ctime on.
  bool was_only_retimed(const Look& look) const {
    const sys::FileInfo& info = look.probe.info;
    const auto& [before, last_seen, has_later_ctime] = hold_.before.value();
    if (before.known() && !before.same_but_for_mtime(look.stamp)) return false;
    const Duration step = setting_.file_system.mtime_step();
    const WallTime earliest_write =
        hold_.kind != EventKind::MovedTo && !has_later_ctime
            ? info.ctime
            : std::max(info.birth, before.mtime < info.ctime ? before.mtime : WallTime{});
    return info.mtime < earliest_write - step || info.mtime > info.ctime + step ||
           !look.stamp.modified_within(kLongQuiet, setting_.wall_time);
  }

  /// In an exported directory, only a real writer outlasts a lease, and only an NFS client writes
  /// without having the file open.
  void locate_writer(const Look& look) {
    const sys::Writer writer = look.probe.writer;
    if (writer == sys::Writer::Present && hold_.seen.writer == writer &&
        now_ - hold_.quiet_since >= kServerCloses) {
      hold_.writer_at = WriterAt::Here;
    } else if (writer == sys::Writer::None && hold_.awaits_close() &&
               (hold_.last_seen == LastSeen::Written || look.probe.info.size == 0)) {
      hold_.writer_at = WriterAt::Anywhere;
    }
  }

  void suspect_nfs_client() {
    if (hold_.writer_at == WriterAt::Unknown) hold_.writer_at = WriterAt::Anywhere;
  }

  /// How long ago the file's ctime is, at least. One in the future counts as now. But --settle
  /// would then never let a single scan take the file, so there a ctime counts as old if it is
  /// further ahead than a server's clock, or the time zone of a FAT disk, could put it.
  Duration age_of(const Look& look) const {
    constexpr Duration kClockError = 26h;
    constexpr Duration kLongAgo = std::chrono::years(100);
    const WallTime now = setting_.wall_time;
    const WallTime ctime = look.probe.info.ctime;
    if ((settle_ > 0s && ctime > now + kClockError) || ctime < now - kLongAgo) return kLongAgo;
    const Duration rounding = setting_.file_system.mtime_step() - kStampTick;
    return std::max(now - ctime - rounding, Duration{});
  }

  Hold& hold_;
  const Setting& setting_;
  const HoldRules& rules_ = setting_.rules;
  const std::optional<Duration> settle_ = rules_.policy.settle;
  const Instant now_ = setting_.now;
  const bool is_new_;
};

}  // namespace

void advance(Hold& hold, const Sighting& sighting, const Setting& setting) {
  std::visit(HoldStep(hold, setting), sighting);
}

}  // namespace dirwatch

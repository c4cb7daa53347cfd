#include "delivery_scenario.h"

#include <csignal>
#include <random>
#include <utility>

#include "delivery_oracle.h"
#include "delivery_rig.h"
#include "hostile_writer.h"
#include "model/own_names.h"
#include "page_cache.h"
#include "run/status.h"

namespace dirwatch::test {
namespace {

/// One seed's story. First anything may happen at any moment. Then the disk calms down, and the
/// writers that need time or a certain order take their turns, one by one.
class DeliveryScenario {
 public:
  explicit DeliveryScenario(uint32_t seed) : random_(seed) {
    for (const char* path : {"/w", "/w/a", "/w/b", "/w/a/d", "/w/stage", "/far"}) {
      disk_.make_directory(path);
    }
    // That the kernel can merge two opens is a stated limit, since it leaves no trace of the
    // second.
    disk_.merges_opens = false;
    kernel_->grants_leases = !chance(4);
    if (chance(8)) disk_.file_system.mtimes = FileSystem::Mtimes::Seconds;
    if (chance(8)) disk_.queue_limit = 8 + random_() % 30;
    Config config = random_config();
    oracle_.emplace(disk_, config.delivery, kernel_->grants_leases);
    if (is_hostile_) hostile_.emplace(disk_, *oracle_, random_, config.delivery.takes_files());
    all_.emplace_back(kernel_, locks_, config);
    config.watch.poll = PollMode::Always;
    if (has_peer_) all_.emplace_back(kernel_, locks_, config);
    for (Dirwatch& it : all_) equip(it);
  }

  std::string play(bool plants_repeat) {
    try {
      stir();
      calm_down();
      if (plants_repeat) play_repeat();
      return {};
    } catch (const std::exception& error) {
      return story_ + log_.take() + (oracle_->breach().empty() ? error.what() : oracle_->breach());
    }
  }

 private:
  using Handle = FakeDisk::Handle;

  bool chance(size_t odds) { return random_() % odds == 0; }
  const DeliveryOptions& options() const { return all_.front().config.delivery; }

  bool has_command() const { return !options().exec.empty() || !options().exec_batch.empty(); }
  bool has_markers() const { return oracle_->companion_of("/f") == "/_SUCCESS"; }
  /// How long a finished file can take to be handled.
  Duration usual_time() const { return options().settle ? 10s : 50s; }

  Config random_config() {
    Config config = Dirwatch::config_for({"/w/a", "/w/b"}, !chance(3));
    DeliveryOptions& options = config.delivery;
    options.sets.filter = config.watch.filter =
        std::make_shared<Filter>(FilterRules{.globs = {"!*.tmp"}, .max_depth = UINT64_MAX});
    const size_t way = random_() % 6;
    if (way < 2) options.exec_batch = {"/bin/true"};
    if (way >= 2 && way < 5) options.exec = {"/bin/true"};
    if (way >= 4) options.output_dir = "/w/out";
    if (way >= 4) options.output_name = "{root}/{rel}";
    options.jobs = way < 2 ? 1 : 1 + random_() % 3;
    options.records.format = "%c %p";
    const size_t fate = random_() % 5;
    if (fate < 3) options.move_done = fate == 0 ? "/far/done" : "/w/done";
    options.delete_done = fate == 3;
    if (chance(3)) options.move_failed = chance(2) ? "/far/failed" : "/w/failed";
    options.retries = random_() % 3;
    options.retry_delay = 100ms;
    options.exec_timeout = 3s;
    options.retry_on = {75};
    has_peer_ = options.consumes_files() && chance(4);
    options.shared = has_peer_ && chance(2);
    is_hostile_ = chance(8);
    if (is_hostile_ && options.move_done == "/w/done" && chance(2)) {
      options.move_done = "/w/b/box/done";
      config.watch.own_files = {{"/w/b/box"}};
    }
    if (chance(4)) config.watch.settle = options.settle = std::nullopt;
    config.watch.takes_files = options.takes_files();
    options.prune = options.consumes_files() && chance(4);
    if (chance(4)) options.sets.with = {is_hostile_ || !chance(3) ? "{}.sum" : "{//}/_SUCCESS"};
    options.sets.folders = way < 4 && options.sets.with.empty() && chance(5);
    options.sets.settle = 200ms;
    config.watch.has_companions = !options.sets.with.empty();
    config.watch.keeps_state = config.watch.keeps_state || options.sets.enabled();
    if (chance(8)) config.watch.poll = PollMode::Always;
    if (chance(4)) config.watch.events.add(kRemoved);
    config.watch.keeps_status = chance(4);
    if (config.watch.keeps_status) config.watch.events.add({EventKind::Attrib});
    if (way < 4 && !options.takes_files() && !options.sets.enabled() && !chance(3))
      config.watch.events.add({EventKind::Modify});
    options.events = config.watch.events;
    options.forgets_consumed = !config.watch.events.overlaps(kRemoved);
    options.stores_each = chance(3);
    config.max_resets = 1000;
    config.control_socket = "/socket";
    tell(
        "way {}, fate {}, failed '{}', state {}, jobs {}, shared {}, with '{}', folders {}, poll "
        "{}, "
        "leases {}, step {}, queue {}, peer {}, hostile {}, default waits {}, attrib {}, modify {}",
        way, fate, options.move_failed, options.keeps_state(), options.jobs, options.shared,
        options.sets.with.empty() ? "" : options.sets.with.front(), options.sets.folders,
        !config.watch.uses_inotify(), kernel_->grants_leases,
        in_seconds(disk_.file_system.mtime_step()), disk_.queue_limit, has_peer_, is_hostile_,
        !options.settle, config.watch.keeps_status, config.watch.events.has(EventKind::Modify));
    return config;
  }

  void equip(Dirwatch& dirwatch) {
    dirwatch.command = [this, &dirwatch](const sys::Launch& launch, const int& signal) {
      return run_command(dirwatch, launch, signal);
    };
    dirwatch.on_order = [this, &dirwatch] {
      if (!to_shut_.empty()) disk_.change_mode(std::exchange(to_shut_, {}), 0);
      return oracle_->on_order(&dirwatch);
    };
    dirwatch.on_reset = [this, &dirwatch] { oracle_->on_gap(state_of(dirwatch)); };
    dirwatch.on_start = [this, &dirwatch](FakeFiles& files) {
      files.interfere = [this, &dirwatch](std::string_view call) { return meddle(dirwatch, call); };
      files.on_destroy = [this, &dirwatch](const Handle& file) {
        oracle_->on_destroy(job_of(dirwatch), file);
      };
      files.on_access = [this](const Handle& node) { oracle_->on_access(node); };
      files.on_look = [this, &dirwatch](const Handle& node) {
        oracle_->on_look(job_of(dirwatch), node);
      };
      files.on_create = [this](const Handle& node) {
        if (!DeliveryOracle::is_in_a_path(node->path())) cache_.on_create(node);
      };
      files.on_sync = [this](const Handle& node) { cache_.on_sync(node); };
      files.on_copy = [this, &dirwatch](const Handle& from, const Handle& to) {
        oracle_->on_copy(job_of(dirwatch), from, to);
        cache_.on_write(to);
      };
      files.on_rename = [this, &dirwatch](const Handle& file, const std::string& to) {
        tell("  {} becomes {}", file->path(), to);
        cache_.on_rename(file, to);
        for (int times = is_repeating_ ? 2 : 1; times > 0; --times)
          oracle_->on_rename(job_of(dirwatch), file, to);
      };
      files.is_stuck = [this](const std::string& path) {
        return is_sticky_ && path == "/w/b/stuck";
      };
      files.is_full = [this, &dirwatch](const std::string& path) {
        const bool is_full = is_full_ && (path.find("/done/") != std::string::npos ||
                                          path.find("/failed/") != std::string::npos);
        if (DeliveryOracle::Job* job = job_of(dirwatch); job && is_full)
          job->errors = std::max(job->errors, 1);
        return is_full;
      };
    };
  }

  static DeliveryOracle::Job* job_of(const Dirwatch& dirwatch) {
    return static_cast<DeliveryOracle::Job*>(dirwatch.current_order);
  }

  /// Between two file operations, anything can happen.
  int meddle(Dirwatch& dirwatch, std::string_view call) {
    if (actions_left_ == 0) return 0;
    const bool is_critical = call == "rename" || call == "unlink";
    if (chance(is_critical ? 6 : calm_)) act();
    if (chance(10)) dirwatch.turn(false);
    if (has_crashes_ && chance(is_critical ? 25 : 400)) {
      crash(dirwatch);
    } else if (has_errors_ && chance(is_critical ? 12 : 80)) {
      tell("  {} fails", call);
      oracle_->on_error(job_of(dirwatch));
      cache_.write_back();
      if (call == "watch") oracle_->on_watch_refused();
      return chance(3) ? EMFILE : EIO;
    }
    return 0;
  }

  /// The files that a command is to load: those that have arrived, unless its batch goes on to
  /// say that they have gone.
  std::vector<std::string> arrivals_in(const sys::Launch& launch, const FakeFiles& files) const {
    std::string records = options().exec.empty() ? files.text_of(launch.input) : "";
    for (const std::string_view name : {"DIRWATCH_CHANGE=", "DIRWATCH_PATH="}) {
      for (const std::string& variable : launch.variables) {
        if (variable.starts_with(name)) records += variable.substr(name.size());
      }
    }
    std::vector<std::string> paths;
    for (const std::string_view line : sys::split(records, '\n')) {
      if (line.starts_with("new") || line.starts_with("changed") || line.starts_with("renamed"))
        paths.emplace_back(line.substr(line.find('/')));
      if (line.starts_with("removed")) std::erase(paths, line.substr(line.find('/')));
    }
    return paths;
  }

  sys::Exit run_command(Dirwatch& dirwatch, const sys::Launch& launch, const int& signal) {
    FakeFiles& files = *dirwatch.files;
    const bool is_wild = actions_left_ > 0 && has_failures_;
    if (files.is_dead()) return {.start_error = EIO};
    if (is_wild && chance(20)) return {.start_error = chance(2) ? EAGAIN : ENOENT};
    const std::vector<std::string> paths = arrivals_in(launch, files);
    const bool is_filter = launch.output >= 0;
    DeliveryOracle::Job& job = *job_of(dirwatch);
    const DeliveryOracle::Reading reading =
        oracle_->read(job, paths, is_filter ? files.node_of(launch.input) : nullptr);
    const bool has_copied = !is_filter || files.copy(launch.input, launch.output, false) == 0;
    tell("  run {}", reading.text);
    for (const std::string& path : paths) {
      const Handle file = disk_.find(path);
      if (!file || file->type != FileType::File || is_filter) continue;
      disk_.open_to_read(file);
      disk_.close_reader(file);
    }

    const Instant end =
        is_wild && chance(15) ? kNever : dirwatch.now() + 1ms * (1U << random_() % 9);
    if (std::ranges::count(paths, hog_) > 0) change_hog();
    const bool is_doomed = std::ranges::count(paths, doomed_) > 0;
    // The jobs that start meanwhile run inside this one, so there is a limit to that.
    for (++depth_; dirwatch.now() < end && signal == 0 && dirwatch.is_running() &&
                   oracle_->breach().empty();) {
      if (actions_left_ > 0 && chance(8)) act();
      if (!turn_all(depth_ < 3)) sleep_until(std::min(end, dirwatch.now() + 1s));
    }
    --depth_;
    const int status = signal != 0 || !dirwatch.is_running() ? 143
                       : !has_copied || is_doomed            ? 1
                       : is_wild && chance(4)                ? (chance(3) ? 75 : 1)
                                                             : 0;
    tell("  exit {} for {}", status, reading.text);
    using enum DeliveryOracle::Exit;
    const auto exit = status == 0 ? Success : status == 75 || files.is_dead() ? Neither : Failure;
    for (int times = is_repeating_ ? 2 : 1; times > 0; --times)
      oracle_->on_exit(job, reading, exit);
    return {.status = status, .problem = status == 0 ? "" : "it has failed"};
  }

  bool turn_all(bool with_jobs = true) {
    if (++turns_ > 300'000) oracle_->note_breach("dirwatch never comes to rest");
    if (depth_ == 0) oracle_->check();  // A job lets no exception through.
    bool has_moved = false;
    for (Dirwatch& it : all_) has_moved = it.turn(with_jobs) || has_moved;
    return has_moved;
  }

  void sleep_until(Instant end) {
    for (const Dirwatch& it : all_) end = std::min(end, it.next_step());
    disk_.now += std::max<Duration>(end - all_.front().now(), 0s);
  }

  void run_for(Duration time) {
    const Instant end = all_.front().now() + time;
    while (all_.front().now() < end) {
      for (Dirwatch& it : all_) {
        if (!it.is_running()) restart(it);
      }
      if (!turn_all()) sleep_until(end);
      oracle_->on_rest();
    }
  }

  void restart(Dirwatch& dirwatch) {
    tell("start");
    if (dirwatch.outcome && dirwatch.outcome->signal == 0) throw sys::Error("the run has ended");
    if (dirwatch.outcome) note_end(dirwatch);
    dirwatch.stop();
    if (dirwatch.store) dirwatch.store->verify();
    // A run does not start while a link lies on the way to its destination.
    if (const Handle box = disk_.find("/w/b/box"); box && box->type == FileType::Symlink)
      disk_.remove_all("/w/b/box");
    started_with_ = disk_.last_content();
    dirwatch.start();
  }

  /// After a crash or an error, the kernel gets the time to store what dirwatch could not sync.
  void crash(Dirwatch& dirwatch) {
    const bool loses_power = chance(3);
    tell("{}", loses_power ? "loss of power" : "crash");
    for (Dirwatch& it : all_) {
      if (&it != &dirwatch && !(loses_power && it.is_running())) continue;
      note_end(it);
      it.kill();
    }
    loses_power ? cache_.lose_power() : cache_.write_back();
  }

  void note_end(Dirwatch& dirwatch) { oracle_->on_end(&dirwatch, state_of(dirwatch)); }

  static DeliveryOracle::IsSaved state_of(const Dirwatch& dirwatch) {
    return [&dirwatch](const Handle& file) {
      if (!dirwatch.store || file->parent == nullptr) return false;
      bool is_saved =
          std::ranges::count(dirwatch.store->failures(), file->path(), &Receipt::moved_to) > 0;
      dirwatch.store->visit(file->path(), [&](const KnownFile& known) {
        is_saved = known.stamp.same_version(Stamp::of(file->info()));
      });
      return is_saved;
    };
  }

  void stir() {
    calm_ = size_t{8} << random_() % 4;
    has_errors_ = chance(3);
    has_crashes_ = chance(3);
    has_failures_ = chance(2);
    const bool fills = options().moves_files() && chance(4);
    for (size_t count = random_() % 5; count > 0; --count) act();
    if (chance(2)) {
      disk_.now += 10min;
    }
    for (actions_left_ = 5 + random_() % 40; actions_left_ > 0;) {
      act();
      run_for(100us * (1U << random_() % 15));
      if (fills && chance(is_full_ ? 12 : 4)) tell("full: {}", is_full_ = !is_full_);
      Dirwatch& one = all_[random_() % all_.size()];
      if (!one.is_running()) continue;
      if (has_crashes_ && chance(20)) {
        crash(one);
      } else if (chance(25)) {
        tell("SIGTERM");
        one.run->lifecycle().on_signal(SIGTERM, one.now());
      } else if (options().keeps_state() && has_crashes_ && chance(20)) {
        tell("reset");
        note_end(one);
        started_with_ = disk_.last_content();
        one.run->controller().take({Verb::Reset}, {}, one.now());
      }
    }
  }

  /// Nothing goes wrong at random from here on.
  void calm_down() {
    tell("calm");
    while (!uploads_.empty()) close(0);
    if (hostile_) hostile_->leave();
    if (is_full_) {
      run_for(3min);
      restart_all();
      tell("room");
      is_full_ = false;
    }
    settle();
    if (!options().sets.enabled()) {
      if (has_command() && chance(3)) chance(2) ? play_hog() : play_resender();
      if (has_command() && chance(2)) play_sticky_inbox();
      if (options().takes_files() && chance(2)) chance(3) ? play_slow_append() : play_slow_upload();
      if (chance(all_.front().config.watch.events.has(EventKind::Modify) ? 2 : 8))
        play_shut_directory();
    } else if (!options().sets.with.empty() && !has_markers() && chance(2)) {
      play_early_checksum();
    }
    if (!has_errors_ && !has_failures_ && !hostile_) oracle_->check_all_handled(false, is_listed_);
    check_failures();
    if (has_markers()) play_set();

    restart_all();
    settle();
    // What is kept on a guess goes after a quiet hour.
    for (int hours = 0; hours < 2; ++hours) {
      disk_.now += 1h + 1min;
      run_for(40s);
    }
    cache_.lose_power();
    oracle_->check_all_handled(true, is_listed_);
  }

  /// Gives each file the companion that it waits for, and the time that it may take.
  void settle() {
    for (int round = 0; round < 2 && (round == 0 || !options().sets.with.empty()); ++round) {
      for (const Handle& file : disk_.below("/w")) {
        if (!options().sets.with.empty() && oracle_->is_waiting(file) &&
            (oracle_->awaits_companion(file) || !oracle_->is_handled(file->content)))
          put(oracle_->companion_of(file->path()));
      }
      // Without a lease, a file whose close was lost is held for five minutes.
      run_for(kernel_->grants_leases && options().settle ? 70s : 7min);
    }
  }

  void restart_all() {
    for (Dirwatch& it : all_) {
      if (it.is_running()) it.run->lifecycle().on_signal(SIGTERM, it.now());
    }
    run_for(10s);
  }

  void check_failures() {
    const auto is_healthy = [](Dirwatch& it) {
      return report(Verb::Health, it.config, it.run->pipeline(), it.run->lifecycle(), it.now())
          .ok();
    };
    oracle_->check_failures(is_listed_, std::ranges::all_of(all_, is_healthy));
  }

  /// A writer that takes its time. If it keeps within the default waits, it is run only when it is
  /// whole. If it keeps its file open, it is run whole in the end, however it stalls.
  void play_slow_upload() {
    const size_t way = random_() % 4;
    const bool reopens = way == 0;
    const bool sees_writer = kernel_->grants_leases && !has_gaps();
    const bool is_patient = !options().settle && way != 3;
    const Duration longest = reopens ? 1500ms : !is_patient ? 55min : sees_writer ? 2h : 35s;
    tell("slow upload {}", way);
    Handle file = disk_.open("/w/b/slow");
    for (uint64_t piece = 1; piece <= 3; ++piece) {
      // The second way sets the size first.
      disk_.write(file, way == 1 ? 3 : piece);
      oracle_->on_version(file);
      if (piece == 3) break;
      if (is_patient) oracle_->on_partial(file);
      if (reopens) disk_.close(file);
      stall(longest);
      if (reopens && !is_patient) return settle();
      if (reopens) disk_.reopen(file->path());
    }
    if (way == 1 && oracle_->is_waiting(file)) disk_.set_mtime(file->path(), disk_.now - 24h);
    disk_.close(file);
    run_for(7min);
  }

  void stall(Duration longest) {
    const Duration pause = longest / static_cast<int64_t>(1 + random_() % 3);
    run_for(std::min<Duration>(pause, 6min));
    disk_.now += pause - std::min<Duration>(pause, 6min);
  }

  /// As `echo head > f; slow-query >> f`. No write shows that the file is open again.
  void play_slow_append() {
    const Handle file = put("/w/b/slow");
    if (chance(2)) run_for(100us * (1U << random_() % 15));
    if (!oracle_->is_waiting(file)) return;
    reopen(file);
    stall(chance(2) ? 10s : 55min);
    append(file);
    close(0);
    run_for(7min);
    oracle_->check_handled(file);
  }

  /// The checksum comes first, and only once, however the upload stalls.
  void play_early_checksum() {
    put("/w/b/slow.sum");
    run_for(3s);
    const Handle file = uploads_.emplace_back(open("/w/b/slow"));
    for (size_t stalls = 1 + random_() % 2; stalls > 0; --stalls) {
      stall(chance(2) ? 90s : 55min);
      append(file);
    }
    close(0);
    run_for(7min);
    oracle_->check_handled(file);
  }

  /// Three files and their marker. That has to follow them if it came last and none has failed,
  /// and must not if it came first. The oracle sees to it that it never vouches for half a set.
  void play_set() {
    const bool is_early = chance(3);
    const auto put_marker = [&] {
      run_for(3s);
      Handle marker = put("/w/b/set/_SUCCESS");
      run_for(3s);
      return marker;
    };
    disk_.make_directory("/w/b/set");
    Handle marker = is_early ? put_marker() : nullptr;
    for (const char* path : {"/w/b/set/a", "/w/b/set/b", "/w/b/set/c"}) {
      put(path);
      if (has_command() && chance(4)) doomed_ = path;
    }
    if (!is_early) marker = put_marker();
    run_for(2 * usual_time());
    if (!std::exchange(doomed_, {}).empty() && !is_early) return;
    const bool has_left = disk_.find("/w/b/set/_SUCCESS") != marker;
    const bool is_copied = !has_command() && oracle_->is_handled(marker->content);
    if (is_early ? has_left || is_copied
                 : has_left != options().consumes_files() || is_copied == has_command()) {
      throw sys::Error("the marker has left: {}; it is copied: {}", has_left, is_copied);
    }
  }

  /// A directory on the way to a file loses its permissions just as the file's job is ordered.
  void play_shut_directory() {
    const std::string path = "/w/b/deep/er/f";
    const std::string directory = chance(2) ? "/w/b/deep" : "/w/b/deep/er";
    for (const char* it : {"/w/b/deep", "/w/b/deep/er"}) disk_.make_directory(it);
    run_for(3s);
    tell("{} is to be shut", directory);
    to_shut_ = directory;
    uploads_.push_back(open(path));
    if (all_.front().config.watch.events.has(EventKind::Modify)) run_for(3s);
    if (!to_shut_.empty()) close(0);
    run_for(usual_time());
    if (const std::shared_ptr<Store>& store = all_.front().store) store->verify();
    if (chance(2)) restart_all();
    tell("{} is open again", directory);
    if (story_.find("failed on " + path) == std::string::npos)
      throw sys::Error("{} was dropped in silence", path);
    disk_.change_mode(directory);
    if (!uploads_.empty()) close(0);
    settle();
  }

  void play_repeat() {
    is_repeating_ = true;
    if (!disk_.find("/w/a/d")) disk_.make_directory("/w/a/d");
    put("/w/a/d/last");
    settle();
    oracle_->check();
  }

  bool has_gaps() const {
    return disk_.queue_limit < 100 || !all_.back().config.watch.uses_inotify();
  }

  /// One file changes whenever it is run. It must not keep others from their turns.
  void play_hog() {
    begin_hog(SIZE_MAX);
    const std::array others{put("/w/b/x"), put("/w/b/y")};
    run_for(usual_time());
    for (const Handle& file : others) oracle_->check_handled(file);
    // A batch that takes no files away has no limit, and each of two dirwatches counts for itself.
    if ((!options().exec.empty() || options().takes_files()) && !has_peer_ && !has_gaps() &&
        options().settle && chance(3)) {
      run_for(3min);
      if (hog_runs_ != 30 || !is_listed_(hog_))
        throw sys::Error("{} has had {} runs, and should have failed after 30", hog_, hog_runs_);
    }
    put(std::exchange(hog_, {}));
    run_for(options().settle ? 40s : 100s);
  }

  /// A sender delivers a few versions of one name, each during the run of the one before.
  void play_resender() {
    begin_hog(2 + random_() % 4);
    run_for(6 * usual_time());
    hog_.clear();
    if (const Handle last = disk_.find("/w/b/hog")) oracle_->check_handled(last);
  }

  void begin_hog(size_t changes) {
    hog_changes_ = changes;
    is_hog_replaced_ = chance(2);
    put(hog_ = "/w/b/hog");
  }

  void change_hog() {
    if (++hog_runs_ > hog_changes_) return;
    is_hog_replaced_ ? replace(hog_, hog_ + ".tmp") : void(put(hog_));
  }

  /// A file can be read but not moved, for three runs of dirwatch.
  void play_sticky_inbox() {
    if (!options().consumes_files() || !options().keeps_state() || has_peer_) {
      return;
    }
    put("/w/stage/stuck");
    run_for(3s);
    tell("sticky");
    is_sticky_ = true;
    rename("/w/stage/stuck", "/w/b/stuck");
    for (int runs = 0; runs < 3; ++runs) {
      run_for(usual_time());
      is_sticky_ = runs < 2;
      all_.front().run->lifecycle().on_signal(SIGTERM, all_.front().now());
    }
    settle();
  }

  void act() {
    actions_left_ -= std::min<size_t>(actions_left_, 1);
    disk_.now += 100us * (random_() % 30);
    if (hostile_ && chance(3)) return tell("hostile: {}", hostile_->act());
    const std::string path = random_path();
    const auto is_link = [&](std::string_view it) {
      return disk_.find(it) && disk_.find(it)->type == FileType::Symlink;
    };
    if (disk_.find("/w/a/d")->type != FileType::Directory || is_link("/w/a/f") ||
        is_link("/w/a/f.sum"))
      return;
    const Handle file = disk_.find(path);
    if (file && file->type == FileType::Other) return disk_.remove_all(path);
    const bool is_free = !file || file->writers == 0;
    const bool has_sets = options().sets.enabled();
    const size_t choice = random_() % 20;
    if (choice < 4 && is_free) {
      put(path);
    } else if (choice < 7) {
      replace(path, chance(2) ? "/w/stage/next" : path + ".tmp");
    } else if (choice == 7 && is_free) {
      uploads_.push_back(open(path));
    } else if (choice == 8 && !uploads_.empty()) {
      append(uploads_[random_() % uploads_.size()]);
    } else if (choice == 9 && !uploads_.empty()) {
      close(random_() % uploads_.size());
    } else if (choice >= 10 && choice < 12 && file && is_free) {
      tell("touch {}", path);
      disk_.set_times(path, disk_.now - 24h);
      Dirwatch& one = all_.front();
      const bool is_watching = one.is_running() && one.run->pipeline().watcher().scan_reported() &&
                               !one.run->pipeline().watcher().stopped();
      oracle_->on_touch(file, !has_gaps() && is_watching && file->content > started_with_);
    } else if (choice == 12 && file && !has_sets) {
      tell("remove {}", path);
      oracle_->on_withdrawn(file);
      disk_.remove_all(path);
    } else if (const std::string to = random_path();
               choice == 13 && file && !has_sets && to != path) {
      tell("rename {} {}", path, to);
      oracle_->on_renamed(file);
      rename(path, to);
    } else if (choice == 14 && !has_sets) {
      tell("FIFO {}", path);
      disk_.link("/w/stage/fifo", FileType::Other);
      rename("/w/stage/fifo", path);
    } else if (choice == 15 && file) {
      reopen(file);
    } else if (choice == 16 && file) {
      tell("chmod {}", path);
      disk_.change_mode(path, file->permissions ^ 0100U);
    } else if (choice >= 12 && !options().sets.with.empty()) {
      put(oracle_->companion_of(path));
    }
  }

  /// As rsync does, if the temporary name is in the same directory.
  void replace(const std::string& path, const std::string& temporary) {
    disk_.put(temporary, 1 + random_() % 2);
    oracle_->on_version(disk_.find(temporary));
    oracle_->on_close(disk_.find(temporary), false);
    tell("replace {} by {} as {}", path, temporary, disk_.find(temporary)->content);
    rename(temporary, path);
  }

  std::string random_path() {
    static constexpr std::array kPaths = {"/w/a/f", "/w/a/g", "/w/a/d/f", "/w/a/d/g", "/w/b/f"};
    if (!disk_.find("/w/a/d")) disk_.make_directory("/w/a/d");
    return kPaths[random_() % kPaths.size()];
  }

  void rename(const std::string& from, const std::string& to) {
    if (const Handle replaced = disk_.find(to)) oracle_->on_withdrawn(replaced);
    disk_.rename(from, to);
  }

  Handle open(const std::string& path) {
    Handle file = disk_.open(path);
    disk_.write(file, 1 + random_() % 2);
    oracle_->on_version(file);
    tell("open {} as {}", path, file->content);
    return file;
  }

  void reopen(const Handle& file) {
    tell("reopen {}", file->path());
    uploads_.push_back(disk_.reopen(file->path()));
  }

  void append(const Handle& file) {
    disk_.write(file, file->size + 1);
    oracle_->on_version(file);
    tell("append {} as {}", file->path(), file->content);
  }

  void close(size_t position) {
    const Handle file = uploads_[position];
    uploads_.erase(uploads_.begin() + static_cast<std::ptrdiff_t>(position));
    tell("close {}", file->path());
    oracle_->on_close(file, file->content <= started_with_);
    disk_.close(file);
  }

  Handle put(const std::string& path) {
    Handle file = open(path);
    oracle_->on_close(file, false);
    disk_.close(file);
    return file;
  }

  template <typename... Args>
  void tell(fmt::format_string<Args...> format, Args&&... args) {
    story_ += log_.take();
    story_ += sys::formatted("{:9.3f} ", in_seconds(disk_.now - began_));
    story_ += sys::vformatted(format, fmt::make_format_args(args...)) + '\n';
  }

  std::mt19937 random_;
  CapturedLog log_;
  const std::shared_ptr<FakeKernel> kernel_ = std::make_shared<FakeKernel>();
  FakeDisk& disk_ = kernel_->disk;
  const WallTime began_ = disk_.now;
  FakeFiles::Locks locks_;
  PageCache cache_{disk_};
  std::optional<DeliveryOracle> oracle_;
  std::string story_;

  size_t actions_left_ = 0;
  size_t calm_ = 1;
  bool has_errors_ = false;
  bool has_crashes_ = false;
  bool has_failures_ = false;
  std::vector<Handle> uploads_;
  std::string hog_;  ///< It changes during each of its first `hog_changes_` runs.
  size_t hog_changes_ = 0;
  size_t hog_runs_ = 0;
  bool is_hog_replaced_ = false;
  std::string doomed_;         ///< Its command fails.
  std::string to_shut_;        ///< A directory that the next order finds without permissions.
  uint64_t started_with_ = 0;  ///< The newest version on the disk at the last start or reset.
  bool has_peer_ = false;
  bool is_hostile_ = false;
  std::optional<HostileWriter> hostile_;
  bool is_sticky_ = false;
  bool is_full_ = false;
  bool is_repeating_ = false;
  size_t depth_ = 0;
  size_t turns_ = 0;
  std::deque<Dirwatch> all_;
  const DeliveryOracle::IsListed is_listed_ = [this](const std::string& place) {
    return std::ranges::any_of(
        all_, [&](Dirwatch& it) { return it.run->pipeline().delivery().failures().has(place); });
  };
};

}  // namespace

std::string play_delivery_scenario(uint32_t seed) {
  return DeliveryScenario(seed).play(false);
}

std::string play_delivery_scenario_with_repeat(uint32_t seed) {
  return DeliveryScenario(seed).play(true);
}

}  // namespace dirwatch::test

#include "deliver/queue/actions.h"

#include <algorithm>

#include "deliver/queue/batches.h"
#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

/// A job that writes or moves a file holds descriptors, and no file may fail for lack of one.
uint64_t affordable_jobs(const DeliveryOptions& options) {
  constexpr uint64_t kDescriptorsPerJob = 5;
  const uint64_t share = static_cast<uint64_t>(::sysconf(_SC_OPEN_MAX)) / 2;
  const uint64_t most = std::max<uint64_t>(1, share / kDescriptorsPerJob);
  if (options.jobs <= most || (options.output_dir.empty() && !options.moves_files())) {
    return options.jobs;
  }
  sys::log("running only {} at once (raise the limit on open files, ulimit -n)",
           sys::counted(most, "job"));
  return most;
}

}  // namespace

System::System(const DeliveryOptions& options)
    : jobs(affordable_jobs(options)),
      nanoseconds(options.records.nanoseconds),
      names_outputs(options.output_name.has_value()) {
  if (!options.exec.empty()) command.emplace(options.exec, options.output_dir.empty());
  if (!options.exec_batch.empty()) {
    batch_command = {sys::find_program(options.exec_batch.front()), options.exec_batch};
  }
  if (!options.output_dir.empty()) output.emplace(options);
  if (output) last_batch = highest_label(options.output_dir, OutputDirectory::kBatchPrefix, "");
  if (!options.move_done.empty()) done.emplace(options.move_done, "--move-done");
  if (!options.move_failed.empty()) failed.emplace(options.move_failed, "--move-failed");
}

void System::set_inputs(const std::vector<std::string>& paths) {
  if (!output && !done && !failed) return;
  if (output && !names_outputs && paths.size() > 1) {
    throw sys::Error(
        "with several PATHs, --output-dir needs --output-name, such as '{{root}}/{{rel}}'");
  }
  std::vector<std::string> real_paths;
  real_paths.reserve(paths.size());
  for (const std::string& path : paths) real_paths.push_back(sys::real_path(path));
  if (output) output->destination().set_inputs(real_paths);
  if (done) done->set_inputs(real_paths);
  if (failed) failed->set_inputs(real_paths);
}

}  // namespace dirwatch

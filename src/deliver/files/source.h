#pragma once

#include "deliver/event.h"
#include "deliver/exec/job.h"
#include "deliver/files/partial.h"

namespace dirwatch {

// What is done with the file that an event names.

/// Its stamp now, and its writer as far as that can be known.
sys::Probe look_at(const Event& file);

enum class Condition : uint8_t { Same, Changed, Gone };

/// Compares it with the event's stamp. One that has a writer counts as changed.
Condition condition_of(const Event& file);

/// Opens it for reading. Throws unless it is a regular file.
sys::Fd open_source(const Event& file);

/// Copies its content, mode and mtime within the kernel; a symlink stays a symlink. Throws on
/// failure, and when the job is cancelled.
void copy_source(const Event& file, Partial& copy, const Worker& worker);

}  // namespace dirwatch

#pragma once

#include "deliver/records/tally.h"
#include "sys/terminal.h"

// The three forms in which --top shows a tally.

namespace dirwatch {

/// The first 20 rows and a total, with whole names.
std::string plain_table(const Tally& tally);
/// The same with rates and bars, cut to fit a window and to leave a line of it free.
std::string live_table(const Tally& tally, sys::WindowSize window, bool has_colour);
/// One object for each row.
std::string json_table(const Tally& tally);

}  // namespace dirwatch
